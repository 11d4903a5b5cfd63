# The replicates of a comparison, which the engine pools from profiles as each job starts. The other
# half is core/src/counts/units.rs.

#' @param design From `donor_design()`.
#' @param genes,columns The rows of the profiles' matrix, and the column of each of the samples.
#' @param totals The units' library sizes, where the profiles hold only some genes.
#' @noRd
new_units <- function(design, genes, columns = design$samples, totals = NULL) {
  list(design = design, genes = genes, columns = columns, totals = totals)
}

#' Runs a `job` for each of the `units`, all as one flat list
#' @param pooling "sum", "rounded_sum" or "mean".
#' @noRd
run_on_units <- function(binding, values, units, pooling, job, threads, label, call) {
  jobs <- lapply(unname(units), function(own) {
    pooled <- list(
      genes = zero_based(own$genes), profiles = zero_based(own$columns),
      unit = zero_based(own$design$unit), pooling = pooling
    )
    list(pooled, job(own))
  })
  engine(binding, values, jobs, threads = threads, label = label, call = call)
}

engine_comparison <- function(units) {
  design <- units$design
  list(
    strata = zero_based(design$strata), columns = as.double(design$columns),
    tested = length(design$tested), totals = units$totals
  )
}

#' The `genes` that all `columns` measure, and which of those are `filled`, even once rounded
#' @param profiles With the `maxima` of its counts' columns.
#' @noRd
measured_counts <- function(profiles, columns) {
  genes <- seq_len(nrow(profiles$counts))
  maxima <- profiles$maxima[columns]
  if (any(maxima == Inf)) {
    genes <- unname(which(!is.na(rowSums(profiles$counts[, columns, drop = FALSE]))))
    maxima <- engine(rs_column_maxima, profiles$counts[genes, columns, drop = FALSE])
  }
  list(genes = genes, filled = maxima > 0.5)
}

# Between two classes without a count, an estimate would only compare their depths. Sums up to
# `nothing` count as none, for a test that rounds them.
has_no_counts <- function(counts, units, base_mean, k, nothing = 0) {
  design <- units$design
  if (length(design$tested) == 1) {
    return(base_mean == 0)
  }
  compared <- design$classes[design$unit] %in% c(levels(design$classes)[1], design$tested[k])
  counts <- counts[units$genes, units$columns[compared], drop = FALSE]
  rowSums(unit_sums(counts, design$unit[compared]) > nothing) == 0
}
