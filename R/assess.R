#' Assess classifiers on held-out donors
#'
#' Tells how well models would classify new patients. Within each outer training set, all of
#' [fit_classifier()] is done again: features, tuning and the refit. All models share the splits,
#' the inner folds and each fold's features.
#'
#' With `covariates`, the baseline `covariates_only` shows what expression adds. With
#' `feature_spec(composition = TRUE)`, so does `composition_only`, which keeps any covariates.
#'
#' # Metrics
#' * `balanced_accuracy`: the mean over classes of the share that is classified correctly.
#' * `auc`: the chance that a positive sample scores above a negative one *of the same test set*,
#'   with ties as half. With more classes, the mean of the one-against-rest values. It is NA if no
#'   test set holds two classes.
#' * `log_loss` (probabilities are floored at 1e-6) and `brier`: weighted by `class_weights`.
#'
#' # Intervals and tests
#' Estimates describe the models that were tested, each trained without its test set. A fit to all
#' donors tends to be better, so except with `split_by()` the hopeful end of each interval is moved
#' out to cover that fit too: with five folds, to about half of the error. Judge by the other end.
#'
#' The 95% intervals come from 1,000 resamples of the donors. Resampling predictions misses the
#' variation that comes from training, so their standard errors are widened by 30%, a factor
#' set by simulation. Accuracy and AUC get Wilson's interval, which does not
#' collapse at a perfect score. With `split_by()`, they describe the batches at hand, not new ones.
#'
#' Each permutation shuffles the classes between donors, or within a donor that has several, and
#' repeats the whole assessment. Shuffles stay within the levels of `batch` and of `split_by()`.
#' Ties, as between empty models, are broken by the mean tuning score.
#'
#' @inheritParams fit_classifier
#' @param models A named list of models; see [model_sgl()].
#' @param split From [split_kfold()], [split_holdout()] or [split_by()].
#' @param permutations The number of permutations. The least p-value is `1 / (permutations + 1)`.
#' @param folds The number of inner folds.
#' @param controls A number of first-class samples to draw from each test set, to see what
#'   [recalibrating][predict.cellverdict_fit()] on them gains. Each model is then scored with and
#'   without them (`<model>_recalibrated`), on the samples of the other donors.
#' @param BPPARAM A BiocParallel back end, to run the outer splits and permutations on workers or a
#'   cluster. Results equal those without it.
#' @returns A list of class `cellverdict_assessment`:
#' * `metrics`, which `tidy()` returns: `model`, `metric`, `estimate`, `conf_low`, `conf_high` and,
#'   with permutations, `p_value`.
#' * `differences`: the same for each `model` minus each `reference`, paired by donor.
#' * `predictions`: a row for each model and held-out sample, with `model`, `split`, `test_set`,
#'   `sample`, `donor`, the true `class`, `.pred_class` and `.pred_<class>`.
#' * `chosen`: what [glance()] says of each `model` in each `split`.
#' * `genes`: for each `model`, the share of the training sets (`frequency`) in which a `cell_type`
#'   and `gene` was among its [important_features()].
#' @seealso [class_accuracy()] and [autoplot.cellverdict_assessment()].
#' @examples
#' pb <- pseudobulk(simulate_cohort(n_donors = 24, n_genes = 200, seed = 1), "sample", "cell_type")
#' assessment <- assess_classifier(
#'   pb, "condition",
#'   models = list(sgl = model_sgl(0.95), lasso = model_lasso()),
#'   features = feature_spec("cpm"), split = split_kfold(3), folds = 3
#' )
#' assessment
#' assessment$differences
#' @export
assess_classifier <- function(pb, outcome, ...,
                              models = list(
                                sgl = model_sgl(), lasso = model_lasso(), forest = model_forest()
                              ),
                              split = split_kfold(5), permutations = 0, features = feature_spec(),
                              covariates = NULL, batch = NULL, controls = 0, folds = 10,
                              class_weights = "balanced", metric = "log_loss", rule = "one_se",
                              positive = NULL, threads = getOption("cellverdict.threads", 2),
                              BPPARAM = NULL) { # nolint: object_name_linter.
  check_no_dots(...)
  check_required(outcome)
  check_class(split, "cellverdict_split", c("split_kfold", "split_holdout", "split_by"))
  check_count(permutations, min = 0, max = 1e5)
  check_count(controls, min = 0)
  check_count(folds, min = 2)
  check_workers(BPPARAM)
  call <- current_env()
  tuning <- c(tuning_settings(metric, rule), list(folds = folds, controls = controls))
  cohort <- new_cohort(call)
  models <- with_baselines(named_models(models), cohort)
  groups <- if (split$type == "by") {
    grouping_column(pb, split$column, !is.na(cohort$classes), "column")
  }

  jobs <- assessment_jobs(cohort, split, groups, permutations, tuning, call)
  fewest <- min(vapply(jobs, function(job) max(job$fold), 0))
  if (fewest < folds) {
    inform_user(c(
      i = "Tuning on as few as {fewest} inner folds, not {folds}: a class has few donors."
    ))
  }
  bar <- if (is.null(BPPARAM)) cli::cli_progress_bar("Assessing", total = length(jobs))
  results <- map_jobs(jobs, split_assessor(cohort, models, tuning, bar), BPPARAM, threads)
  rounds <- unname(split(results, vapply(jobs, `[[`, 0, "round")))
  gather <- function(results, field) bind_tables(lapply(results, `[[`, field))

  predictions <- gather(rounds[[1]], "predictions")
  # Leaving out batches asks about those very training sets, not about a fit to all.
  trained_on <- if (split$type == "by") 1 else length(jobs[[1]]$training) / length(cohort$rows)
  scored <- score_predictions(predictions, cohort$balanced, trained_on)
  if (permutations > 0) {
    scores <- lapply(rounds, function(round) {
      estimates <- resampled_metrics(gather(round, "predictions"), cohort$balanced, 0)
      list(estimates = estimates, tie_breaks = Reduce(`+`, lapply(round, `[[`, "tie_breaks")))
    })
    scored$metrics$p_value <- permutation_p_values(scored$metrics, scores)
  }
  if (split$type == "kfold") split$k <- length(rounds[[1]]) / split$repeats
  learned <- rounds[[1]][[1]]$features
  report_left_out(learned, "In the first training set:")
  new_result(class = "cellverdict_assessment", c(scored, list(
    predictions = predictions,
    chosen = gather(rounds[[1]], "chosen"),
    genes = count_genes(gather(rounds[[1]], "genes"), length(rounds[[1]])),
    classes = levels(cohort$classes),
    samples = tibble::add_column(cohort$samples, class = cohort$classes)[cohort$rows, ],
    features = learned,
    left_out = list(cells = pb$left_out, samples = pb$samples$sample[-cohort$rows]),
    settings = c(tuning, mget(c(
      "outcome", "models", "split", "permutations", "features", "covariates", "batch",
      "class_weights"
    )))
  )))
}

count_genes <- function(genes, splits) {
  counted <- count_rows(genes)
  counted$frequency <- counted$n / splits
  counted <- counted[order(counted$model, -counted$n), c("model", "cell_type", "gene", "frequency")]
  counted$model <- as.character(counted$model)
  counted
}

named_models <- function(models, call = caller_env()) {
  if (inherits(models, "cellverdict_model")) models <- list(models)
  if (!is.list(models) || length(models) == 0) {
    abort_argument(models, "a list of models", "models", call)
  }
  for (model in models) check_class(model, "cellverdict_model", model_functions, "models", call)
  names(models) <- ifelse(nzchar(names2(models)), names2(models), vapply(models, `[[`, "", "name"))
  if (anyDuplicated(names(models))) {
    abort_input("{.arg models} must have different names, not {.val {names(models)}}.", call = call)
  }
  models
}

with_baselines <- function(models, cohort) {
  baseline <- function(uses) `$<-`(model_lasso(), "uses", uses)
  if (ncol(cohort$covariates) > 0) models$covariates_only <- baseline("covariates")
  if (cohort$features$composition && cohort$features$n_genes > 0) {
    models$composition_only <- baseline("composition")
  }
  models
}

# One job for each outer split of the real classes (round 0) and of each permutation.
assessment_jobs <- function(cohort, split, groups, permutations, tuning, call) {
  rows <- cohort$rows
  real <- cohort$classes
  design <- list(
    y = as.integer(real[rows]),
    donor = match(cohort$samples$donor[rows], unique(cohort$samples$donor[rows])),
    batch = paste(
      as.integer(cohort$batches[rows]),
      as.integer(groups[rows]),
      character(length(rows))
    )
  )
  unlist(recursive = FALSE, lapply(0:permutations, function(round) {
    if (round > 0) cohort$classes[rows] <- levels(real)[permute_outcome(design, 1)]
    lapply(make_splits(split, cohort, groups, round == 0, call), function(job) {
      check_batches_separable(cohort, job$training, call)
      training <- job$training
      fold <- make_folds(
        cohort$samples$donor[training],
        cohort$classes[training],
        tuning$folds,
        FALSE
      )
      controls <- draw_controls(job, cohort, tuning$controls, call)
      c(
        job,
        list(
          round = round,
          classes = cohort$classes,
          fold = fold,
          controls = controls,
          seed = draw_seed()
        )
      )
    })
  }))
}

# Positions among the held-out samples.
draw_controls <- function(job, cohort, n, call) {
  is_first <- as.integer(cohort$classes[job$held_out]) == 1
  unlist(lapply(unique(job$test_set)[n > 0], function(test_set) {
    candidates <- which(is_first & job$test_set == test_set)
    if (length(candidates) < n) {
      abort_input(c(
        "Every test set needs {n} sample{?s} of {.val {levels(cohort$classes)[1]}} as
         {.arg controls}.",
        x = "{.val {test_set}} has {length(candidates)}."
      ), call = call)
    }
    candidates[sample.int(length(candidates), n)]
  }))
}

# The function that a worker runs. It encloses only its arguments.
split_assessor <- function(cohort, models, tuning, bar) {
  force(list(cohort, models, tuning, bar))
  function(job, threads) {
    local_seed(job$seed)
    cohort$classes <- job$classes
    fits <- tune_models(cohort, job$training, job$fold, models, tuning, threads, NULL, NULL)
    predictions <- Map(fits, names(fits), f = function(fit, name) {
      predict_held_out(fit, name, job, cohort, threads)
    })
    if (!is.null(bar)) cli::cli_progress_update(id = bar)
    chosen <- bind_tables(lapply(fits, glance))
    sign <- if (tuning$metric == "log_loss") -1 else 1
    list(
      predictions = bind_tables(predictions),
      chosen = tibble::add_column(chosen, model = names(fits), split = job$name, .before = 1),
      genes = stack_named(lapply(fits, function(fit) important_genes(fit)), "model"),
      tie_breaks = vapply(fits, function(fit) sign * mean(fit$tuning$score), 0),
      features = if (job$round == 0) fits[[1]]$features[c("cell_types", "spec")]
    )
  }
}

predict_held_out <- function(fit, name, job, cohort, threads) {
  rows <- job$held_out
  inputs <- set_names(list(cohort_input(fit, cohort, rows, threads)), name)
  if (length(job$controls) > 0 && !identical(fit$model$uses, "covariates")) {
    fit$reference <- learn_reference(fit, cohort, job$training, threads)
    inputs[[paste0(name, "_recalibrated")]] <- recalibrate(
      fit,
      inputs[[1]],
      job$controls,
      job$test_set
    )
  }
  donor <- cohort$samples$donor[rows]
  scored <- !donor %in% donor[job$controls]
  bind_tables(Map(inputs, names(inputs), f = function(input, name) {
    probabilities <- class_probabilities(model_link(fit, input, threads), fit$classes)
    about <- list(
      model = rep(name, length(rows)),
      split = rep(job$name, length(rows)),
      test_set = job$test_set
    )
    tibble::new_tibble(c(
      about,
      cohort$samples[rows, ],
      list(class = cohort$classes[rows]),
      prediction_columns(probabilities)
    ))[scored, ]
  }))
}
