# Tells counts from other values by the values themselves, never by the name of their layer.

#' @param seen What `rs_add_block()` saw in `block`.
#' @returns "counts", "fractional", or the fault: "missing", "negative", "log" or "normalized".
#' @noRd
classify_values <- function(seen, block) {
  if (seen$missing) {
    return("missing")
  }
  if (seen$min < 0) {
    return("negative")
  }
  if (!seen$fractional) {
    return("counts")
  }
  cells <- Filter(function(values) length(unique(values)) >= 3, sample_runs(block))
  if (seen$max < 25 && looks_logged(cells, block)) {
    return("log")
  }
  if (has_constant_total(cells)) "normalized" else "fractional"
}

# Undoing log(1 + x) leaves a constant total, or whole multiples of a cell's smallest value.
# Logged bulk profiles need show neither, but they have no zeros and no value near a count's size.
looks_logged <- function(cells, block) {
  undone <- lapply(c(exp(1), 2, 10), function(base) lapply(cells, function(x) base^x - 1))
  filled <- mean(lengths(cells)) / block$layout$genes
  any(vapply(undone, function(x) has_constant_total(x) || is_scaled_counts(x), TRUE)) ||
    isTRUE(filled > 0.5 && stats::median(unlist(cells)) > 4)
}

has_constant_total <- function(cells) {
  totals <- vapply(cells, sum, 0)
  length(totals) >= 3 && stats::sd(totals) < 1e-4 * mean(totals)
}

is_scaled_counts <- function(cells) {
  whole <- vapply(cells, function(values) {
    multiples <- utils::head(sort(unique(values)), 5) / min(values)
    all(abs(multiples - round(multiples)) < 0.01)
  }, TRUE)
  length(whole) > 0 && mean(whole) > 0.5
}

check_count_values <- function(seen, block, origin, fractional, call = caller_env()) {
  kind <- classify_values(seen, block)
  if (kind == "counts" || (kind == "fractional" && fractional)) {
    return(invisible(kind))
  }
  found <- switch(kind,
    missing = "It holds NA, NaN or infinite values.",
    negative = "It holds negative values, down to {signif(seen$min, 3)}, as scaled data does.",
    log = "Its values look log-transformed: they are not whole and end at {signif(seen$max, 3)}.",
    normalized = "Its values look normalised: they are not whole, and all cells have one total.",
    fractional = "Its values are not whole numbers; the largest is {signif(seen$max, 3)}."
  )
  abort_input(c(
    "Raw counts are needed, but {origin} holds something else.",
    x = found,
    i = "Pass the raw counts, or name the assay or layer that holds them in {.arg assay}.",
    i = if (kind == "fractional") {
      "If these are estimated counts (SoupX, alevin), set {.code fractional = TRUE}."
    }
  ), call = call)
}
