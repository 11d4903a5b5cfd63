# Moderated t tests under a `donor_design()`, and the adjustment of their p-values.

n_shuffles <- 200

#' @param values Genes x profiles.
#' @param units A list of `new_units()`, which may have `outcomes` from `shuffled_columns()`.
#' @param min_count For counts, what `expression_filter()` needs. Without it the values are logs.
#' @returns For each, a `LinearTests` of core/src/counts/comparisons.rs, with `best`: for each of
#'   the `outcomes`, the Benjamini-Hochberg ratios of its genes at ranks 1, 2, 4 and so on.
#' @noRd
linear_fits <- function(values, units, min_count = NULL, keep_residuals = FALSE, threads = 1,
                        label = NULL, call = caller_env()) {
  job <- function(units) {
    list(
      comparison = engine_comparison(units), outcomes = as.double(units$outcomes),
      filter = if (!is.null(min_count)) expression_filter(units$design, min_count),
      keep_residuals = keep_residuals
    )
  }
  pooling <- if (is.null(min_count)) "mean" else "sum"
  fits <- run_on_units(rs_linear_tests, values, units, pooling, job, threads, label, call)
  Map(fits, units, f = function(fit, units) {
    tested <- length(units$design$tested)
    dim(fit$estimate) <- dim(fit$std_error) <- c(length(fit$genes), tested)
    if (keep_residuals) fit$residuals <- matrix(fit$residuals, ncol = length(units$design$strata))
    if (length(fit$genes) > 0 && !is.null(units$outcomes)) {
      p <- stats::pf(fit$strongest, tested, fit$strongest_freedom, lower.tail = FALSE)
      p <- matrix(p, ncol(units$outcomes) / tested)
      fit$best <- pmin(p * length(fit$genes) / 2^(col(p) - 1), 1)
    }
    fit
  })
}

# Past ten donors, 70% of the further ones are enough, as in edgeR's `filterByExpr()`.
expression_filter <- function(design, min_count) {
  smallest <- min(setdiff(tabulate(design$classes), 0))
  list(min_count = min_count, min_samples = min(smallest, 10 + 0.7 * (smallest - 10)) - 1e-9)
}

# A table for each tested column, like those of `wald_tests()` but not yet adjusted.
linear_tables <- function(fit, units, counts = NULL) {
  design <- units$design
  rows <- match(seq_along(units$genes), fit$genes)
  lapply(set_names(seq_along(design$tested), design$tested), function(k) {
    status <- rep("tested", length(rows))
    status[is.na(fit$estimate[rows, k])] <- "constant"
    status[is.na(rows)] <- "low counts"
    if (!is.null(counts)) status[has_no_counts(counts, units, fit$base_mean, k)] <- "no counts"
    tested <- replace(rows, status != "tested", NA)
    statistic <- fit$estimate[tested, k] / fit$std_error[tested, k]
    tibble::new_tibble(list(
      base_mean = fit$base_mean, log2_fold_change = fit$estimate[tested, k],
      std_error = fit$std_error[tested, k], statistic = statistic,
      p_value = 2 * stats::pt(-abs(statistic), fit$freedom),
      p_adjusted = rep(NA_real_, length(rows)), status = status
    ))
  })
}

# Tests of log values between two classes, each adjusted on its own.
moderated_tests <- function(values, units, threads = 1, call = caller_env()) {
  Map(linear_fits(values, units, threads = threads, call = call), units, f = function(fit, units) {
    tests <- linear_tables(fit, units)[[1]]
    tests$p_adjusted <- stats::p.adjust(tests$p_value, "BH")
    tests
  })
}

#' Shuffles of the outcome between the units of all cell types at once
#'
#' They have a seed of their own and follow the order of the labels, so that one cohort has one
#' result. Each way to divide the units counts once, whatever it names the classes.
#' @returns Samples x outcomes: the sample whose outcome each takes. The first is the real one.
#' @noRd
shuffled_samples <- function(comparison, labels) {
  known <- intersect(order_labels(labels), which(!is.na(comparison$classes)))
  unit <- donor_units(comparison$donor[known], comparison$classes[known])
  first <- known[!duplicated(unit)]
  classes <- (comparison$trend %||% comparison$classes)[first]
  drawn <- withr::with_seed(
    1, permute_rows(classes, comparison$donor[first], rep(1L, length(first)), n_shuffles),
    .rng_kind = "Mersenne-Twister"
  )
  drawn <- cbind(seq_along(first), drawn)
  arrangement <- if (is.null(comparison$trend)) vctrs::vec_group_id else identity
  partitions <- apply(drawn, 2, function(rows) arrangement(classes[rows]), simplify = FALSE)
  drawn <- drawn[, !duplicated(partitions), drop = FALSE]
  sources <- matrix(NA_integer_, length(labels), ncol(drawn))
  sources[known, ] <- first[drawn[unit, ]]
  sources
}

# A row for each unit of `design`, and the tested columns of one shuffle after another.
shuffled_columns <- function(shuffles, comparison, design) {
  sources <- shuffles[design$samples[!duplicated(design$unit)], , drop = FALSE]
  columns <- outcome_columns(comparison, design$tested)[sources, , drop = FALSE]
  columns <- aperm(array(columns, c(dim(sources), ncol(columns))), c(1, 3, 2))
  columns <- matrix(columns, nrow(sources))
  # A class that a shuffle leaves with too few donors would not have been tested.
  columns[, pmin(colSums(columns != 0), colSums(columns != 1)) < least_class_donors] <- 0
  columns
}

#' Adjusts first between `families` of tests, and then within each (Yekutieli, 2008)
#'
#' Within a family, Storey's estimate of the share of true nulls gains power. Correlated genes make
#' it noisy, so it is never taken below a half.
#' @noRd
adjust_in_stages <- function(p_value, families) {
  tested <- which(!is.na(p_value))
  members <- split(tested, families[tested])
  within <- lapply(members, function(rows) stats::p.adjust(p_value[rows], "BH"))
  between <- stats::p.adjust(vapply(within, min, 0), "BH")
  for (family in seq_along(members)) {
    p <- p_value[members[[family]]]
    null_share <- min(1, max(0.5, (1 + sum(p > 0.5)) / (0.5 * length(p))))
    p_value[members[[family]]] <- pmax(null_share * within[[family]], between[[family]], p)
  }
  p_value
}

#' Raises adjusted p-values to the share of shuffles that do as well as the real outcome
#'
#' An outcome can do well in two ways: by the evidence summed over all ranks and cell types, which
#' favours many genes, or by its one smallest ratio, which favours few. It gets the better of its
#' two places, and the sum settles a tie.
#' @param best For each cell type, that field of its `linear_fits()`.
#' @noRd
guard_by_shuffles <- function(p_adjusted, best) {
  logs <- log(pmax(do.call(cbind, best), .Machine$double.xmin))
  place <- function(x) rank(signif(x, 9), ties.method = "max")
  places <- pmin(place(rowSums(logs)), place(apply(logs, 1, min)) + 0.5)
  share <- sum(places[-1] <= places[1]) / max(1, length(places) - 1)
  if (share >= 0.05 && any(p_adjusted < 0.05, na.rm = TRUE)) {
    inform_user(c(i = "Some p-values are small, but {round(100 * share)}% of shuffles of the outcome
                       give such p-values too. No adjusted p-value is below that share."))
  }
  pmax(p_adjusted, share)
}
