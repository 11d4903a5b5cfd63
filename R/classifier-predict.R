#' Predict the class of new samples
#'
#' Each sample is normalised with the frozen training values, so it gets the same answer alone as
#' in a batch.
#'
#' Genes are matched by id or name, and cell types by name. A gene that the data lacks is
#' unmeasured, not zero: like a missing profile, it counts as the training mean. A message says how
#' much of the model's weight (its absolute standardised coefficients, or a forest's importance)
#' was matched.
#'
#' # New batches
#' A model can fail badly on a batch that it has not seen, while still ranking its samples well.
#' `.outlier` warns of that. The remedy is `controls`: a few samples of the batch that are known to
#' be of the first class. The batch's features are shifted so that those samples score as held-out
#' training samples of that class did. If the model was fitted with `batch` and the new data has
#' that column, each batch is shifted by its own controls. The controls' own predictions are no
#' test of the model.
#'
#' @param object From [fit_classifier()].
#' @param new_data A [pseudobulk()], or anything that it reads, with the training data's names for
#'   the sample and cell type columns.
#' @param controls The names of samples that are known to be of the first class.
#' @param ... Arguments of [pseudobulk()], such as `cell_data` or `sample_data`, if `new_data` is
#'   not one yet.
#' @param min_matched The least share of the model's weight that the data must match.
#' @inheritParams pseudobulk
#' @returns A tibble with a row for each sample:
#' * `sample`, the predicted class `.pred_class`, and a probability `.pred_<class>` for each class.
#' * `.matched`: the share of the model's weight that this sample has data for.
#' * `.outlier`: whether the sample lies outside what the model was trained on, over all features or
#'   in those that the model uses. About 1% of ordinary samples do.
#' @examples
#' pb <- pseudobulk(simulate_cohort(n_donors = 24, n_genes = 200, seed = 1), "sample", "cell_type")
#' new <- c("D01", "D02", "D23", "D24")
#' fit <- fit_classifier(subset(pb, !sample %in% new), "condition", folds = 4)
#' predict(fit, subset(pb, sample %in% new))
#' @export
predict.cellverdict_fit <- function(object, new_data, controls = NULL, ..., min_matched = 0.5,
                                    threads = getOption("cellverdict.threads", 2)) {
  check_required(new_data)
  input <- prediction_input(
    object,
    new_data,
    controls,
    min_matched,
    threads,
    ...,
    call = current_env()
  )
  probabilities <- class_probabilities(model_link(object, input, threads), object$classes)
  outlier <- is_outlier(object, input, threads)
  if (any(outlier)) {
    inform_user(c(
      "!" = "{sum(outlier)} of {length(outlier)} sample{?s} {cli::qty(sum(outlier))}lie{?s/} outside
             what the model was trained on: {.val {few(input$samples[outlier])}}.",
      i = if (is.null(controls)) "For a new batch, name a few known {.arg controls} in it."
    ))
  }
  tibble::new_tibble(c(
    list(sample = input$samples), prediction_columns(probabilities),
    list(.matched = input$matched, .outlier = outlier)
  ))
}

# Samples x classes.
class_probabilities <- function(link, classes) {
  `colnames<-`(t(softmax(link)), classes)
}

probability_columns <- function(probabilities) {
  columns <- lapply(seq_len(ncol(probabilities)), function(class) unname(probabilities[, class]))
  # A class named "class" must not take the place of the predicted class.
  set_names(columns, make.unique(paste0(".pred_", c("class", colnames(probabilities))))[-1])
}

prediction_columns <- function(probabilities) {
  best <- new_factor(predicted_class(probabilities), colnames(probabilities))
  c(list(.pred_class = best), probability_columns(probabilities))
}

as_new_pseudobulk <- function(fit, new_data, threads, ..., call) {
  if (!isS4(new_data) && inherits(new_data, "pseudobulk")) {
    check_no_dots(..., call = call)
    check_format(new_data, call = call)
    return(new_data)
  }
  arguments <- c(list2(...), replayed_settings(fit$settings$pseudobulk), list(threads = threads))
  arguments <- arguments[!duplicated(names2(arguments))]
  inject(pseudobulk(new_data, !!!arguments))
}

#' New samples as the model sees them
#' @returns `samples`; the features' `values`, NA where unknown; the encoded `covariates`; the
#'   number of `controls` that each was recalibrated on; and the share of the weight that each
#'   `matched`.
#' @noRd
prediction_input <- function(fit, new_data, controls, min_matched, threads, ..., call) {
  check_class(fit, "cellverdict_fit", "fit_classifier", call = call)
  check_number(min_matched, 0, 1, call = call)
  check_threads(threads, call)
  pb <- as_new_pseudobulk(fit, new_data, threads, ..., call = call)
  samples <- pb$samples$sample
  profiles <- align_profiles(fit$features, pb, call)
  weights <- feature_weights(fit)
  matched <- matched_features(fit$features, profiles)
  check_matched(weights, matched, fit$features, profiles, "model's weight", min_matched, call)
  warn_training_copies(fit, profiles, samples)

  batches <- new_batches(fit, pb, is.null(controls), call)
  covariates <- new_covariates(fit, pb, call)
  input <- model_input(fit, profiles, seq_along(samples), batches, covariates, threads, call)
  if (!is.null(controls)) {
    input <- recalibrate(fit, input, control_rows(controls, samples, call), batches)
    report_recalibration(input$controls > 0, batches, controls)
  }
  input$matched <- engine(rs_known_shares, input$values, weights)
  thin <- samples[input$matched < min_matched]
  if (length(thin) > 0) {
    warn_user(c(
      "{length(thin)} sample{?s} {?has/have} data for under {100 * min_matched}% of the model's
       weight: {.val {few(thin)}}.",
      i = "Its cell types are absent or have too few cells there, so these predictions are weak."
    ))
  }
  c(input, list(samples = samples))
}

new_covariates <- function(fit, pb, call) {
  absent <- setdiff(names(fit$covariates), c(names(pb$samples), names(pb$varying)))
  if (length(absent) > 0) {
    abort_input(c(
      "The model needs the covariate{?s} {.val {absent}}, which the new data lacks.",
      i = "Add {cli::qty(absent)}{?it/them} to the cells' annotations or through
           {.arg sample_data}."
    ), call = call)
  }
  covariate_table(pb, if (length(fit$covariates) > 0) names(fit$covariates), call)
}

# The batch of each new sample as a label, NA where it is unknown.
new_batches <- function(fit, pb, announce, call) {
  column <- fit$batch$column
  if (is.null(column)) {
    return(rep(NA_character_, nrow(pb$samples)))
  }
  given <- column %in% c(names(pb$samples), names(pb$varying))
  batches <- if (given) sample_column(pb$samples, pb$varying, column, "batch", call) else NA
  batches <- rep_len(as_labels(batches), nrow(pb$samples))
  unseen <- sum(!batches %in% fit$batch$levels)
  if (announce && unseen > 0) {
    inform_user(c(
      "!" = "{unseen} sample{?s} {?is/are} in no batch of {.val {column}} that the model knows.",
      i = "They are not adjusted. Name a few known {.arg controls} among them."
    ))
  }
  batches
}

model_input <- function(fit, profiles, rows, batches, covariates, threads, call = caller_env()) {
  values <- apply_features(fit$features, profiles, threads, rows, call)$values
  if (!is.null(fit$batch)) {
    codes <- match(batches, fit$batch$levels, nomatch = length(fit$batch$levels) + 1L) - 1L
    values <- engine(
      rs_shift_batches,
      values,
      fit$batch$shift,
      codes,
      threads = threads,
      call = call
    )
  }
  list(
    values = values,
    covariates = encode_covariates(fit$covariates, covariates, call),
    controls = integer(length(rows))
  )
}

# The same for samples of the cohort that the model comes from.
cohort_input <- function(fit, cohort, rows, threads) {
  batches <- as.character(cohort$batches[rows])
  model_input(fit, cohort$profiles, rows, batches, cohort$covariates[rows, ], threads)
}

# Some columns of the model's matrix, with the training mean for what is unknown.
input_columns <- function(input, columns = NULL) {
  x <- input$values
  covariates <- input$covariates
  if (!is.null(columns)) {
    covariates <- covariates[, columns[columns > ncol(x)] - ncol(x), drop = FALSE]
    x <- x[, columns[columns <= ncol(x)], drop = FALSE]
  }
  if (ncol(covariates) > 0) x <- cbind(x, covariates)
  if (anyNA(x)) x[is.na(x)] <- 0
  x
}

# Classes x samples. A forest's links are its log probabilities.
model_link <- function(fit, input, threads) {
  if (!is.null(fit$forest)) {
    return(t(log(engine(
      rs_forest_predict,
      fit$forest$trees,
      input_columns(input),
      threads = threads
    ))))
  }
  solution <- chosen_solution(fit)
  x <- input_columns(input, solution$features)
  solution$features <- seq_len(ncol(x))
  link <- sgl_links(x, list(solution))[[1]]
  if (any(input$controls > 0)) link <- link + outer(fit$reference$control_link, input$controls > 0)
  link
}
