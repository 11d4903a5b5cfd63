#' Fit a tuned patient classifier
#'
#' Tunes a model by cross-validation, then refits it on all of `pb`. Folds keep each donor's
#' samples together and are stratified by class, and the features are learned anew in each.
#'
#' The tuning scores are the best of many, so they flatter the model. [assess_classifier()] gives
#' figures that can be published.
#'
#' # Choosing lambda
#' `rule = "one_se"` takes the best normalisation and `alpha`, then the largest lambda whose score
#' is within one standard error (over donors) of the best.
#' With genes on the default path it takes the
#' empty model instead, unless some setting makes the held-out classes 200 times as likely as that
#' does (or beats its log loss by four standard errors). Fewer than one pure-noise cohort in ten
#' then gets a signature; the price is that a faint signal can be missed. The protocol of the
#' original paper is `class_weights = "none"`, `metric = "accuracy"`, `rule = "best"` and 20
#' log-spaced values of `lambda` from 0.2 to 0.01.
#'
#' # Batches
#' With `batch`, each feature is fitted as a batch offset plus a class effect. The offsets are
#' subtracted and frozen, and the feature is standardised by the variation that is left. Tuning
#' scores compare the classes within batches, so a model gains nothing by recognising a batch.
#' If no batch holds more than one class, nothing can tell batch from disease, and the fit stops.
#'
#' @param pb A [pseudobulk()]. Each class needs at least 3 donors.
#' @param outcome The column of `pb$samples` with the classes. Samples with NA are left out.
#' @param model From [model_sgl()], [model_lasso()] or [model_forest()].
#' @param features A [feature_spec()].
#' @param covariates Columns of `pb$samples` that enter the model without a penalty, so that genes
#'   are chosen only for what they add. A forest takes them as further features.
#' @param batch The column of batches, with up to 500 levels.
#' @param folds The number of folds, which is lowered to the number of donors in the rarest class.
#'   Or the folds themselves: a column of `pb$samples`, or a label for each sample.
#' @param class_weights `"balanced"` gives each class the same weight in fitting and scoring, so
#'   probabilities assume equally common classes. `"none"` gives each sample the same weight.
#' @param metric The held-out score: `"log_loss"` or `"accuracy"`.
#' @param rule `"one_se"` or `"best"`.
#' @param positive Which of two classes is the positive one. By default it is the second: of a
#'   factor's levels, or in alphabetical order.
#' @inheritParams pseudobulk
#' @returns A list of class `cellverdict_fit`, which survives [saveRDS()]:
#' * `tuning`: a row for each setting, with `normalization`, `alpha` and `lambda` (or `mtry`), the
#'   held-out `score`, its `std_error`, and whether it was `chosen`.
#' * `samples`: each training `sample` with its `donor`, `class` and `fold`, and the probabilities
#'   `.pred_<class>` that it got while held out.
#' * `features`: what [learn_features()] returns, with the cell types that were left out.
#' * `classes`; with two, the second is the positive one.
#' @seealso [tidy.cellverdict_fit()], [autoplot.cellverdict_fit()], [predict.cellverdict_fit()],
#'   [explain_samples()].
#' @examples
#' cohort <- simulate_cohort(n_donors = 24, n_genes = 200, seed = 1)
#' pb <- pseudobulk(cohort, sample = "sample", cell_type = "cell_type")
#' fit <- fit_classifier(pb, outcome = "condition", folds = 4)
#' fit
#' tidy(fit)
#' @export
fit_classifier <- function(pb, outcome, ..., model = model_sgl(), features = feature_spec(),
                           covariates = NULL, batch = NULL, folds = 10, class_weights = "balanced",
                           metric = "log_loss", rule = "one_se", positive = NULL,
                           threads = getOption("cellverdict.threads", 2)) {
  check_no_dots(...)
  check_required(outcome)
  check_class(model, "cellverdict_model", model_functions)
  tuning <- tuning_settings(metric, rule)
  call <- current_env()
  cohort <- new_cohort(call)
  rows <- cohort$rows
  fold <- tuning_folds(folds, pb, cohort)
  fit <- tune_models(cohort, rows, fold, list(model), tuning, threads, "Tuning", call)[[1]]
  if (length(covariates) > 0 && identical(fit$path$lambda_max, 0)) {
    abort_input(c(
      "The covariates alone separate the classes, which leaves nothing for genes to add.",
      i = "Leave out any of {.val {covariates}} that restates the outcome."
    ))
  }

  probabilities <- class_probabilities(fit$held_out$link, fit$classes)
  fit$samples <- tibble::new_tibble(c(
    cohort$samples[rows, ], list(class = cohort$classes[rows], fold = fold),
    probability_columns(probabilities)
  ))
  fit$reference <- learn_reference(fit, cohort, rows, threads)
  fit$reference$profiles <- profile_prints(cohort$profiles, cohort$samples$sample, rows)
  fit$held_out <- NULL
  fit$settings <- c(tuning, list(
    outcome = outcome, class_weights = class_weights, features = features, pseudobulk = pb$settings
  ))
  fit$left_out <- list(cells = pb$left_out, samples = pb$samples$sample[-rows])
  report_left_out(fit$features)
  if (is_empty_fit(fit)) inform_user(c("!" = no_signal))
  fit
}

no_signal <- "No signal was found: no gene predicts held-out donors clearly better than none."

tuning_settings <- function(metric, rule, call = caller_env()) {
  check_choice(metric, c("log_loss", "accuracy"), call = call)
  check_choice(rule, c("one_se", "best"), call = call)
  list(metric = metric, rule = rule)
}

# The fold of each of the cohort's rows.
tuning_folds <- function(folds, pb, cohort, call = caller_env()) {
  rows <- cohort$rows
  if (length(folds) == 1 && !is.character(folds)) {
    check_count(folds, min = 2, call = call)
    return(make_folds(cohort$samples$donor[rows], cohort$classes[rows], folds))
  }
  if (is_string(folds)) folds <- grouping_column(pb, folds, !is.na(cohort$classes), call = call)
  if (!is.atomic(folds) || length(folds) != nrow(pb$samples) || anyNA(folds[rows])) {
    abort_argument(folds, "a number, a column, or a label for each sample", "folds", call)
  }
  fold <- as_label_factor(folds[rows])
  for (name in levels(fold)) {
    check_split(cohort, rows[fold != name], rows[fold == name], name, 1, call)
  }
  as.integer(fold)
}

#' Refuse a split that leaks, or that a model cannot be trained on
#' @param least The fewest training donors of each class.
#' @noRd
check_split <- function(cohort, training, held_out, name, least, call) {
  donor <- cohort$samples$donor
  divided <- intersect(donor[training], donor[held_out])
  if (length(divided) > 0) {
    abort_input(c(
      "A split must not divide a donor: the model would be tested on people it has seen.",
      x = "{length(divided)} donor{?s} {?has/have} samples both in {.val {name}} and in its
           training set: {.val {few(divided)}}.",
      i = "Split by a column that is constant within donors, or keep one side's samples of those
           donors with {.fn subset}."
    ), call = call)
  }
  donors <- colSums(donor_classes(donor[training], cohort$classes[training]))
  if (any(donors < least)) {
    abort_input(c(
      "Every training set needs at least {least} donor{?s} of each class.",
      x = "Testing on {.val {name}} leaves {min(donors)} of class {.val {names(which.min(donors))}}
           in training.",
      i = "Use another split, or leave that class out with {.fn subset}."
    ), call = call)
  }
}

chosen_solution <- function(fit) {
  fit$path$solutions[[fit$path$chosen]]
}

# Each feature's part in the model. Covariates, which follow the features, are not counted.
feature_weights <- function(fit) {
  n <- nrow(fit$features$features)
  if (!is.null(fit$forest)) {
    return(fit$forest$importance[seq_len(n)])
  }
  solution <- chosen_solution(fit)
  weights <- double(max(n, solution$features))
  weights[solution$features] <- colSums(abs(matrix(solution$coefficients, length(fit$classes))))
  weights[seq_len(n)]
}

is_empty_fit <- function(fit) {
  !any(feature_weights(fit) > 0)
}
