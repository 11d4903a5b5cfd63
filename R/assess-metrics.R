# From held-out predictions to metrics, their intervals and their p-values.

by_model <- function(predictions) {
  split(predictions, factor(predictions$model, unique(predictions$model)))
}

# Samples x resamples: first all ones, then donors drawn with replacement within their kinds.
resample_donors <- function(donor, strata, resamples) {
  holds <- donor_classes(donor, strata)
  counts <- matrix(1, nrow(holds), resamples + 1)
  if (resamples > 0) {
    for (members in split(seq_len(nrow(holds)), donor_kinds(holds))) {
      n <- length(members)
      drawn <- ceiling(n * stats::runif(n * resamples)) + rep(n * (1:resamples - 1), each = n)
      counts[members, -1] <- tabulate(drawn, n * resamples)
    }
  }
  counts[match(donor, rownames(holds)), , drop = FALSE]
}

#' For each model, a metrics x resamples matrix whose first column holds the estimates
#'
#' All models have the same rows in the same order, so they share the resamples.
#' @noRd
resampled_metrics <- function(predictions, outcome, resamples, metrics = outcome_metrics(outcome)) {
  models <- by_model(predictions)
  first <- models[[1]]
  truth <- outcome_truth(outcome, first)
  strata <- outcome_groups(outcome, truth)
  weights <- donor_weights(first$donor, strata) * resample_donors(first$donor, strata, resamples)
  sets <- row_keys(first[c("split", "test_set")])
  lapply(models, function(rows) {
    response <- table_response(outcome, rows)
    do.call(rbind, lapply(metrics, function(metric) metric$score(response, truth, weights, sets)))
  })
}

score_predictions <- function(predictions, outcome, inflation = overlap_inflation(predictions),
                              metrics = outcome_metrics(outcome)) {
  if (nrow(predictions) == 0) abort_input("The controls leave no sample to score.", call = NULL)
  resampled <- resampled_metrics(predictions, outcome, 1000, metrics)
  strata <- outcome_groups(outcome, outcome_truth(outcome, predictions))
  donors <- colSums(donor_classes(predictions$donor, strata))
  donors <- donors[donors > 0]
  # As many donors in equal classes would give the same precision.
  effective <- length(donors)^2 / sum(1 / donors)
  reach <- stats::qt(0.975, max(effective - 1, 2)) * sqrt(inflation)
  errors <- function(values) apply(values[, -1, drop = FALSE], 1, stats::sd, na.rm = TRUE)

  estimates <- Map(resampled, names(resampled), f = function(values, model) {
    bounds <- Map(metric_interval, metrics, values[, 1], errors(values), effective, reach)
    interval_rows(list(model = model), values[, 1], do.call(rbind, bounds))
  })
  pairs <- which(upper.tri(diag(length(resampled))), arr.ind = TRUE)
  differences <- lapply(seq_len(nrow(pairs)), function(i) {
    values <- resampled[[pairs[i, 1]]] - resampled[[pairs[i, 2]]]
    about <- list(model = names(resampled)[pairs[i, 1]], reference = names(resampled)[pairs[i, 2]])
    interval_rows(about, values[, 1], values[, 1] + outer(reach * errors(values), c(-1, 1)))
  })
  list(metrics = bind_tables(estimates), differences = bind_tables(differences))
}

# Nadeau and Bengio's factor for the variance of a cross-validated score, whose models share their
# training donors: one plus the donors tested over those trained on. One test set needs none.
overlap_inflation <- function(predictions) {
  tested <- length(unique(predictions$donor))
  by_split <- vapply(split(predictions$donor, predictions$split), vctrs::vec_unique_count, 0L)
  trained_on <- tested - mean(by_split)
  if (trained_on == 0) 1 else 1 + tested / trained_on
}

interval_rows <- function(about, estimates, bounds) {
  tibble::tibble(
    !!!about,
    metric = names(estimates), estimate = unname(estimates),
    conf_low = unname(bounds[, 1]), conf_high = unname(bounds[, 2])
  )
}

#' An interval that stays within a metric's range
#' @param reach The half width in standard errors.
#' @noRd
metric_interval <- function(metric, estimate, error, donors, reach) {
  ends <- metric$range
  if (all(is.finite(ends)) && metric$higher_is_better) {
    share <- (estimate - ends[1]) / diff(ends)
    return(ends[1] + diff(ends) * wilson_interval(share, error / diff(ends), donors, reach))
  }
  # A loss, or what R squared lacks of 1, is taken on a log scale. It is known no more finely than
  # one donor's part in it.
  best <- if (metric$higher_is_better) ends[2] else ends[1]
  relative <- sqrt(sum((error / (estimate - best))^2, 1 / donors^2, na.rm = TRUE))
  bounds <- best + (estimate - best) * exp(c(-1, 1) * reach * relative)
  pmin(range(bounds), ends[2])
}

# For as many trials as would give this standard error. A perfect score has none, so there each
# donor is one trial.
wilson_interval <- function(estimate, error, donors, reach) {
  spread <- estimate * (1 - estimate)
  share <- reach^2 * if (isTRUE(spread > 1e-12 && error >= 0)) error^2 / spread else 1 / donors
  bounds <- (estimate + share / 2 + c(-1, 1) * sqrt(share * spread + share^2 / 4)) / (1 + share)
  c(min(max(bounds[1], 0), estimate), max(min(bounds[2], 1), estimate))
}

#' @param scores For the real outcome and then each permutation: the `estimates` by model, and the
#'   tuning costs that break their `ties`.
#' @noRd
permutation_p_values <- function(table, scores, outcome) {
  metrics <- outcome_metrics(outcome)
  unlist(Map(table$model, table$metric, USE.NAMES = FALSE, f = function(model, metric) {
    values <- vapply(scores, function(x) x$estimates[[model]][metric, 1], 0)
    cost <- signif(as_cost(metrics[[metric]], values), 9)
    tuned <- if (model %in% names(scores[[1]]$ties)) model else sub("_recalibrated$", "", model)
    tie <- vapply(scores, function(x) x$ties[[tuned]], 0)
    as_good <- cost < cost[1] | (cost == cost[1] & tie <= tie[1])
    if (is.na(cost[1])) NA_real_ else mean(as_good, na.rm = TRUE)
  }))
}
