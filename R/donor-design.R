# The design of a comparison between classes, in which donors are the replicates.

least_class_donors <- 2

#' What a design needs to know of each sample
#'
#' A donor who gave several classes is a stratum, with an intercept of its own. All other donors
#' share one, so that they are still compared with each other.
#' @param covariates A numeric matrix with a row for each sample.
#' @noRd
describe_comparison <- function(donor, classes, covariates = matrix(0, length(donor), 0)) {
  known <- !is.na(classes)
  paired <- names(which(rowSums(donor_classes(donor[known], classes[known])) > 1))
  list(donor = donor, classes = classes, stratum = match(donor, paired, 0), covariates = covariates)
}

#' The design on some of the samples
#'
#' A donor's samples of one class make one unit. Classes with too few donors are left out, and so
#' are covariates that add nothing to the strata and the covariates before them.
#' @returns Either `fault`, or the `samples` that are used and the `unit` of each; the units'
#'   `classes`, `strata` and `columns`, of which the last are the classes that are `tested`; and the
#'   residual degrees of `freedom`.
#' @noRd
donor_design <- function(comparison, samples = which(!is.na(comparison$classes))) {
  donors <- colSums(donor_classes(comparison$donor[samples], comparison$classes[samples]))
  enough <- donors >= least_class_donors
  if (!enough[1] || sum(enough) < 2) {
    return(list(fault = "too few donors"))
  }
  samples <- samples[enough[comparison$classes[samples]]]
  samples <- samples[order(comparison$stratum[samples])]
  classes <- comparison$classes[samples]
  key <- match(comparison$donor[samples], comparison$donor) * nlevels(classes) + as.integer(classes)
  unit <- match(key, unique(key))
  first <- !duplicated(unit)
  strata <- match(comparison$stratum[samples][first], unique(comparison$stratum[samples]))
  tested <- levels(classes)[enough][-1]
  columns <- cbind(
    group_means(comparison$covariates[samples, , drop = FALSE], unit),
    outer(as.character(classes[first]), tested, "==") + 0
  )
  factored <- qr(round(center_within(columns, strata), 10))
  kept <- factored$pivot[seq_len(factored$rank)]
  freedom <- length(strata) - max(strata) - length(kept)
  if (!all((ncol(columns) + 1 - seq_along(tested)) %in% kept)) {
    return(list(fault = "confounded"))
  }
  if (freedom < 1) {
    return(list(fault = "too few donors"))
  }
  list(
    samples = samples, unit = unit, classes = classes[first], strata = strata,
    columns = columns[, kept, drop = FALSE], tested = tested, freedom = freedom
  )
}

# The mean row of each group; groups are numbered from 1.
group_means <- function(x, group) {
  rowsum(x, group) / tabulate(group)
}

center_within <- function(x, group) {
  x - group_means(x, group)[group, , drop = FALSE]
}

# Adds up the columns of each unit.
unit_sums <- function(x, unit) {
  if (anyDuplicated(unit)) t(rowsum(t(x), unit)) else x
}

unit_means <- function(x, unit) {
  unit_sums(x, unit) / rep(tabulate(unit), each = nrow(x))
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

#' The moderated t test of Smyth (2004): variances are shrunk towards a scaled inverse chi-square
#' prior, which is fitted to their logarithms by moments.
#' @noRd
moderated_test <- function(values, design) {
  fit <- linear_effects(values, design)
  half <- design$freedom / 2
  variance <- pmax(fit$variance, 1e-5 * stats::median(fit$variance), 1e-12)
  logs <- log(variance) - digamma(half) + log(half)
  excess <- max(stats::var(logs) - trigamma(half), 1e-6, na.rm = TRUE)
  gap <- function(at) log(trigamma(exp(at)) / excess)
  prior_half <- exp(stats::uniroot(gap, c(-10, 20), tol = 1e-10)$root)
  prior <- exp(mean(logs) + digamma(prior_half) - log(prior_half))
  posterior <- (half * fit$variance + prior_half * prior) / (half + prior_half)
  statistic <- fit$estimate / sqrt(posterior * fit$leverage)
  freedom <- 2 * min(half + prior_half, half * length(logs))
  p_value <- 2 * stats::pt(-abs(statistic), freedom)
  list(
    log2_fold_change = fit$estimate, p_value = p_value, p_adjusted = stats::p.adjust(p_value, "BH")
  )
}
