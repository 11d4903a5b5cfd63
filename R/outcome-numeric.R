#' Predict a number or a survival time
#'
#' Pass one of these as the `outcome` of an analysis; see `vignette("outcomes")`. The bare name of a
#' numeric column with over 10 different values means `outcome_numeric()`, and that of a
#' `survival::Surv()` column means `outcome_survival()`. Samples with NA are left out.
#'
#' # Numbers
#' Models minimise the squared error, and `predict()` gives `.pred`. An ordered factor counts as 1,
#' 2, 3 and so on, or as its levels if those are rising numbers. Tables call the true number
#' `value`. Folds are stratified by quartile. An assessment gives:
#' * `r_squared`: 1 less the mean squared error over the variance. It is below 0 for a model that
#'   does worse than the mean.
#' * `rmse`: the root of the mean squared error.
#' * `correlation`: Pearson's, within test sets. It is 0 for predictions that do not vary.
#'
#' # Survival
#' Models are Cox's, with Efron's handling of ties. `predict()` gives `.pred_risk`, the log hazard
#' ratio to an average training sample, and with `times` the chance of no event up to each. The
#' baseline hazard is interpolated between means of three event times, so that a model holds no
#' patient's time. Folds are stratified by event, and tuning is by the partial likelihood of the
#' held-out risks. An assessment gives:
#' * `c_index`: Harrell's concordance, over pairs of the same test set.
#' * `brier`: the squared error of the predicted survival at the `horizon`, weighted by the inverse
#'   probability of censoring (Graf et al., 1999).
#'
#' # Tests
#' [test_genes()], [test_gene_sets()] and [test_composition()] test a linear trend: in the number,
#' or in a donor's events less those expected from the follow-up (the martingale residual). Their
#' estimates are for one unit of that, and `class` reads "higher" and `reference` "lower". A donor's
#' samples are joined, unless a number varies more within donors than between them.
#'
#' @param column The column of the samples with the numbers.
#' @param time The column with the time to the event or to the end of follow-up, in any unit. Or a
#'   right-censored `Surv` column.
#' @param event The column that says whether the event was seen. As in `Surv()`, it holds 0 and 1,
#'   1 and 2, or `FALSE` and `TRUE`, and the larger value is the event.
#' @param horizon The time at which predicted survival is scored. By default it is the median time
#'   of the events, to two digits.
#' @returns A list of class `cellverdict_outcome`.
#' @examples
#' cohort <- simulate_cohort(n_genes = 200, outcome = "survival", seed = 1)
#' pb <- pseudobulk(cohort, "sample", "cell_type")
#' fit_classifier(pb, outcome_numeric("score"), folds = 4)
#' fit <- fit_classifier(pb, outcome_survival("time", "event"), folds = 4)
#' predict(fit, pb, times = c(1, 3))
#' @export
outcome_numeric <- function(column) {
  check_required(column)
  check_string(column)
  new_outcome(c("numeric", "single"), column, column, column, label = "a number")
}

# Fewer values than this are taken for the codes of classes.
holds_numeric <- function(values) {
  is.numeric(values) && is_plain_column(values) && length(unique(values[!is.na(values)])) > 10
}

#' @export
read_truth.cellverdict_numeric <- function(outcome, x, call) {
  values <- outcome_column(x, outcome$name, call)
  if (is.ordered(values)) values <- grade_numbers(values)
  truth <- tibble::tibble(value = outcome_numbers(values, outcome$name, call))
  # Only tuning scores are in these units, and no choice depends on them.
  outcome$variance <- stats::var(truth$value, na.rm = TRUE)
  list(outcome = outcome, truth = truth)
}

grade_numbers <- function(grades) {
  known <- levels(grades)[!is_missing_label(levels(grades))]
  numbers <- suppressWarnings(as.double(known))
  if (anyNA(numbers) || is.unsorted(numbers)) numbers <- seq_along(known)
  numbers[match(grades, known)]
}

#' @export
outcome_truth.cellverdict_numeric <- function(outcome, table) table["value"]

# Quartiles, or as many fewer groups as each have five samples.
#' @export
outcome_strata.cellverdict_numeric <- function(outcome, truth) {
  quantile <- (rank(truth$value, "keep") - 0.5) / sum(!is.na(truth$value))
  for (groups in 4:1) {
    strata <- factor(ceiling(groups * quantile))
    if (all(table(strata) >= 5)) break
  }
  strata
}

# Age moves a little between a donor's samples, and a score may move more than donors differ. Tests
# compare whichever varies more.
#' @export
tested_truth.cellverdict_numeric <- function(outcome, truth, donor) {
  means <- stats::ave(truth$value, donor)
  if (stats::var(means) >= stats::var(truth$value - means)) truth$value <- means
  truth
}

#' @export
trend_values.cellverdict_numeric <- function(outcome, truth) truth$value

#' @export
donor_supply.cellverdict_numeric <- function(outcome, truth, donor) {
  n <- length(unique(donor))
  list(
    folds = n %/% 2, found = function() paste(n, "donors"),
    needs = function(folds) paste(2 * folds, "donors")
  )
}

#' @export
check_outcome.cellverdict_numeric <- function(outcome, truth, covariates, batches, call) {
  if (length(unique(truth$value)) < 2) {
    abort_input(c(
      "{.arg outcome} must not be constant.",
      x = "Column {.val {outcome$name}} is {.val {truth$value[1]}} in every training sample.",
      i = "Name a column that differs between samples."
    ), call = call)
  }
  check_not_restated(truth$value, covariates, batches, call)
}

#' @export
engine_outcome.cellverdict_numeric <- function(outcome, truth) {
  list(numeric = list(values = truth$value))
}

#' @export
prediction_columns.cellverdict_numeric <- function(outcome, response) {
  tibble::tibble(.pred = as.double(response))
}

#' @export
table_response.cellverdict_numeric <- function(outcome, table) as.matrix(table[".pred"])

#' @export
shown_links.cellverdict_numeric <- function(outcome) {
  only_link(outcome, paste("Predicted", outcome$name))
}

#' @export
outcome_metrics.cellverdict_numeric <- function(outcome) {
  spread <- function(truth, weights) sqrt(sum(weights * set_deviations(truth$value, weights)^2))
  metric_set(
    new_metric(
      "r_squared", "R squared", r_squared,
      higher_is_better = TRUE, range = c(-Inf, 1), chance = 0
    ),
    new_metric("rmse", "RMSE", function(...) sqrt(mean_squared_error(...)), chance = spread),
    new_metric(
      "correlation", "Correlation", correlation,
      higher_is_better = TRUE, range = c(-1, 1), chance = 0
    )
  )
}

#' @export
tuning_metrics.cellverdict_numeric <- function(outcome) {
  terms <- function(...) squared_errors(...) / outcome$variance
  metric_set(new_metric("relative_error", "Squared error over the variance", NULL, jointly = terms))
}

#' @export
outcome_plots.cellverdict_numeric <- function(outcome) list(predicted = plot_predicted)

#' @export
custom_y.cellverdict_numeric <- function(outcome, truth) truth$value

#' @export
describe_outcome.cellverdict_numeric <- function(outcome, truth) {
  values <- signif(stats::quantile(truth$value, c(0, 1, 0.5), names = FALSE), 3)
  paste0(outcome$name, " from ", values[1], " to ", values[2], ", median ", values[3])
}

#' @export
outcome_words.cellverdict_numeric <- function(outcome) {
  list(
    noun = "regression", title = paste("Predicting", outcome$name),
    metrics = paste(
      "R squared is the share of the variance that is predicted: 0 is no better than the mean, and",
      "1 is perfect. RMSE is the typical error, in the outcome's units. The correlation is between",
      "predicted and observed values."
    ),
    trend = outcome$name, estimate = "goes with a higher value",
    plots = c(predicted = "On the diagonal, predictions are exact."),
    methods = "Models minimised the squared error."
  )
}
