# Tests of each gene under a `donor_design()`, which gene tests, panels and marker types share.

#' @param counts Genes x profiles.
#' @param units A list of `new_units()`.
#' @returns For each: a table in `tests` for each class that is tested, the dispersion `trend`, and
#'   whether size factors fell back on `positive_counts`.
#' @noRd
wald_tests <- function(counts, units, alpha, threads, label = NULL, call = caller_env()) {
  job <- function(units) {
    design <- units$design
    rows <- row_keys(data.frame(design$strata, signif(unname(design$columns), 15)))
    list(
      comparison = engine_comparison(units), rows = zero_based(match(rows, unique(rows))),
      cutoff = stats::qf(0.99, length(rows) - design$freedom, design$freedom)
    )
  }
  fits <- run_on_units(rs_wald_tests, counts, units, "rounded_sum", job, threads, label, call)
  Map(wald_tables, fits, units, list(counts), alpha)
}

wald_tables <- function(fit, units, counts, alpha) {
  design <- units$design
  dim(fit$estimate) <- dim(fit$std_error) <- c(length(units$genes), length(design$tested))
  tests <- lapply(set_names(seq_along(design$tested), design$tested), function(k) {
    zero <- has_no_counts(counts, units, fit$base_mean, k, nothing = 0.5)
    estimate <- replace(fit$estimate[, k], zero, NA)
    std_error <- replace(fit$std_error[, k], zero, NA)
    p_value <- replace(2 * stats::pnorm(-abs(estimate / std_error)), fit$has_outlier, NA)
    p_adjusted <- adjust_after_filtering(p_value, fit$base_mean, alpha)
    status <- rep("tested", length(zero))
    status[is.na(p_adjusted)] <- "low counts"
    status[fit$has_outlier] <- "outlier"
    status[zero] <- "no counts"
    tibble::new_tibble(list(
      base_mean = fit$base_mean, log2_fold_change = estimate, std_error = std_error,
      statistic = estimate / std_error, p_value = p_value, p_adjusted = p_adjusted, status = status
    ))
  })
  list(tests = tests, trend = fit$trend, positive_counts = fit$positive_counts)
}

#' Benjamini-Hochberg after independent filtering (Bourgon, Gentleman and Huber, 2010)
#'
#' Genes below some mean get NA. It is the lowest that gives about as many discoveries at `alpha`
#' as any does.
#' @noRd
adjust_after_filtering <- function(p_value, base_mean, alpha) {
  lowest <- mean(base_mean == 0)
  levels <- seq(lowest, if (lowest < 0.95) 0.95 else 1, length.out = 50)
  cuts <- stats::quantile(base_mean, levels, names = FALSE)
  n_tests <- vapply(cuts, function(cut, means) sum(means >= cut), 0, base_mean[!is.na(p_value)])
  # No other p-value can be a discovery.
  small <- which(p_value < alpha)
  small <- small[order(p_value[small])]
  found <- vapply(seq_along(cuts), function(i) {
    p <- p_value[small[base_mean[small] >= cuts[i]]]
    max(0, which(p * n_tests[i] / seq_along(p) < alpha))
  }, 0)
  chosen <- 1
  if (max(found) > 10) {
    smooth <- stats::lowess(levels, found, f = 0.2)$y
    chosen <- which.max(found > max(smooth) - sqrt(mean((found - smooth)[found > 0]^2)))
  }
  stats::p.adjust(replace(p_value, base_mean < cuts[chosen], NA), "BH")
}

report_rounding <- function(fractional) {
  if (isTRUE(fractional)) inform_user(c(i = "Summed counts are rounded for the count model."))
}

#' Least squares for the last column of a design
#' @param values Features x units.
#' @returns Each feature's `estimate` and residual `variance`, and the `leverage` that turns the
#'   latter into the variance of the former.
#' @noRd
linear_effects <- function(values, design) {
  factored <- qr(center_within(design$columns, design$strata))
  response <- center_within(t(values), design$strata)
  last <- ncol(design$columns)
  list(
    estimate = unname(qr.coef(factored, response)[last, ]),
    variance = unname(colSums(qr.resid(factored, response)^2)) / design$freedom,
    leverage = qr.R(factored)[[last, last]]^-2
  )
}
