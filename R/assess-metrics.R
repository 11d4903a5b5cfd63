# From held-out predictions to metrics, their intervals and their p-values.

metric_names <- c("balanced_accuracy", "auc", "log_loss", "brier")

# Resampling predictions leaves out the variation that training adds; see check-assessment.R in
# the benchmarks for the coverage that this factor gives.
error_inflation <- 1.3

by_model <- function(predictions) {
  split(predictions, factor(predictions$model, unique(predictions$model)))
}

predicted_probabilities <- function(predictions) {
  as.matrix(predictions[startsWith(names(predictions), ".pred_")][-1])
}

# Samples x resamples: first all ones, then donors drawn with replacement within their kinds.
resample_donors <- function(donor, class, resamples) {
  holds <- donor_classes(donor, class)
  counts <- matrix(1, nrow(holds), resamples + 1)
  for (members in split(seq_len(nrow(holds)), donor_kinds(holds))[resamples > 0]) {
    counts[members, -1] <- stats::rmultinom(resamples, length(members), rep(1, length(members)))
  }
  counts[match(donor, rownames(holds)), , drop = FALSE]
}

#' For each model, a metrics x resamples matrix whose first column holds the estimates
#'
#' All models have the same rows in the same order, so they share the resamples.
#' @noRd
resampled_metrics <- function(predictions, balanced, resamples) {
  models <- by_model(predictions)
  class <- models[[1]]$class
  weights <- resample_donors(models[[1]]$donor, class, resamples)
  mean_of <- function(values, balanced) {
    strata <- if (balanced) class else rep(1, length(class))
    colMeans(rowsum(weights * values, strata) / rowsum(weights, strata))
  }
  lapply(models, function(rows) {
    probabilities <- predicted_probabilities(rows)
    # Rounding must not order the equal predictions of an empty model.
    ranked <- signif(probabilities, 13)
    rbind(
      balanced_accuracy = mean_of(rows$.pred_class == class, TRUE),
      auc = class_auc(ranked, class, weights, list(rows$split, rows$test_set)),
      log_loss = mean_of(sample_log_loss(probabilities, class), balanced),
      brier = mean_of(sample_brier(probabilities, class), balanced)
    )
  })
}

# `trained_on` is the share of the cohort that each model was trained on.
score_predictions <- function(predictions, balanced, trained_on) {
  if (nrow(predictions) == 0) abort_input("The controls leave no sample to score.", call = NULL)
  resampled <- resampled_metrics(predictions, balanced, 1000)
  donors <- colSums(donor_classes(predictions$donor, predictions$class))
  donors <- donors[donors > 0]
  # As many donors in equal classes would give the same precision.
  effective <- length(donors)^2 / sum(1 / donors)
  reach <- error_inflation * stats::qt(0.975, max(effective - 1, 2))
  errors <- function(values) apply(values[, -1, drop = FALSE], 1, stats::sd, na.rm = TRUE)

  metrics <- Map(resampled, names(resampled), f = function(values, model) {
    bounds <- Map(metric_interval, metric_names, values[, 1], errors(values), effective, reach)
    bounds <- allow_for_learning(do.call(rbind, bounds), trained_on, effective)
    interval_rows(list(model = model), values[, 1], bounds)
  })
  pairs <- which(upper.tri(diag(length(resampled))), arr.ind = TRUE)
  differences <- lapply(seq_len(nrow(pairs)), function(i) {
    values <- resampled[[pairs[i, 1]]] - resampled[[pairs[i, 2]]]
    # Models that agree on every donor so far can still differ on the next.
    margin <- reach * pmax(errors(values), 1 / effective * c(1, 0.5, 0, 0))
    about <- list(model = names(resampled)[pairs[i, 1]], reference = names(resampled)[pairs[i, 2]])
    interval_rows(about, values[, 1], values[, 1] + outer(margin, c(-1, 1)))
  })
  list(metrics = bind_tables(metrics), differences = bind_tables(differences))
}

# A fit to the whole cohort errs less than the models that were tested, so the hopeful end of each
# interval moves out. The power is set by simulation.
allow_for_learning <- function(bounds, trained_on, donors) {
  is_loss <- metric_names %in% c("log_loss", "brier")
  bounds[is_loss, 1] <- bounds[is_loss, 1] * trained_on^3
  errors <- (1 - bounds[!is_loss, 2]) * trained_on^3 - 3 * (1 - trained_on) / donors
  bounds[!is_loss, 2] <- 1 - pmax(errors, 0)
  bounds
}

interval_rows <- function(about, estimates, bounds) {
  tibble::tibble(
    !!!about,
    metric = metric_names, estimate = unname(estimates),
    conf_low = unname(bounds[, 1]), conf_high = unname(bounds[, 2])
  )
}

# `reach` is the half width in standard errors.
metric_interval <- function(metric, estimate, error, donors, reach) {
  if (metric %in% c("log_loss", "brier")) {
    bounds <- estimate * exp(c(-1, 1) * reach * max(error / estimate, 1 / donors, na.rm = TRUE))
    # When every donor is predicted well, the errors that have not been seen yet set the bound.
    bounds[2] <- max(bounds[2], estimate + if (metric == "brier") 0.7 / donors else 2 / donors)
    return(pmin(bounds, if (metric == "brier") 1 else Inf))
  }
  # Wilson's interval, for as many trials as would give this standard error.
  spread <- estimate * (1 - estimate)
  share <- reach^2 / min(if (isTRUE(spread > 0)) spread / error^2, donors, na.rm = TRUE)
  bounds <- (estimate + share / 2 + c(-1, 1) * sqrt(share * spread + share^2 / 4)) / (1 + share)
  c(min(max(bounds[1], 0), estimate), max(min(bounds[2], 1), estimate))
}

#' @param scores For the real classes and then each permutation: the `estimates` by model, and
#'   their `tie_breaks`, in which more is better.
#' @noRd
permutation_p_values <- function(metrics, scores) {
  unlist(Map(metrics$model, metrics$metric, USE.NAMES = FALSE, f = function(model, metric) {
    sign <- if (metric %in% c("log_loss", "brier")) -1 else 1
    merit <- round(sign * vapply(scores, function(x) x$estimates[[model]][metric, 1], 0), 9)
    tuned <- if (model %in% names(scores[[1]]$tie_breaks)) {
      model
    } else {
      sub("_recalibrated$", "", model)
    }
    tie_break <- vapply(scores, function(x) x$tie_breaks[[tuned]], 0)
    as_good <- merit > merit[1] | (merit == merit[1] & tie_break >= tie_break[1])
    if (is.na(merit[1])) NA_real_ else mean(as_good, na.rm = TRUE)
  }))
}
