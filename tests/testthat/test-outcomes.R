leading_metric <- function(assessment) tidy(assessment)[1, ]

test_that("every model predicts new donors, and its explanations add up", {
  pb <- outcome_pseudobulk(n_donors = 90)
  training <- subset(pb, seq_along(sample) %% 3 > 0)
  new <- subset(pb, seq_along(sample) %% 3 == 0)
  for (name in names(both_outcomes())) {
    models <- list(model_blend(), model_sgl(0.95), model_ridge(), model_forest(20, 50))
    for (model in models[seq_len(3 + (name == "numeric"))]) {
      set.seed(1)
      fit <- outcome_fit(training, both_outcomes()[[name]], model = model, covariates = "sex")
      predicted <- quietly(predict(fit, new))
      expect_named(predicted[2], c(numeric = ".pred", survival = ".pred_risk")[[name]])
      expect_gt(cor(predicted[[2]], new$samples$score), 0.7)
      explained <- quietly(explain_samples(fit, new))
      totals <- rowsum(explained$contribution, explained$sample)[, 1] + explained$baseline[1]
      expect_equal(unname(totals), predicted[[2]])
    }
  }
})

test_that("the default finds planted genes, whatever the outcome's units", {
  pb <- outcome_pseudobulk(n_donors = 80)
  default_fit <- function(pb, outcome) {
    set.seed(1)
    outcome_fit(pb, outcome, model = model_blend(), features = feature_spec(), covariates = "sex")
  }
  for (outcome in both_outcomes()) {
    fit <- default_fit(pb, outcome)
    expect_lt(glance(fit)$p_value, 0.05)
    expect_gt(mean(is_planted(important_features(fit), pb)), 0.7)
  }
  moved <- default_fit(with_columns(pb, score = 3e7 * (pb$samples$score + 2000)), "score")
  expected <- default_fit(pb, "score")$samples$.pred
  expect_equal(moved$samples$.pred / 3e7 - 2000, expected, tolerance = 1e-3)
})

test_that("noise gives chance, and seldom a signal", {
  for (outcome in both_outcomes()) {
    results <- vapply(1:8, FUN.VALUE = double(2), function(seed) {
      pb <- outcome_pseudobulk(seed, effect = 0, n_genes = 60)
      set.seed(seed)
      assessment <- outcome_assessment(pb, outcome, models = model_blend())
      c(leading_metric(assessment)$estimate, mean(assessment$chosen$p_value <= 0.05))
    })
    expect_lt(mean(results[1, ]), outcome_metrics(outcome)[[1]]$chance + 0.04)
    expect_lt(mean(results[2, ]), 0.2)
  }
})

test_that("a batch that goes with the outcome is no signal", {
  pb <- outcome_pseudobulk(n_donors = 90, effect = 0, n_batches = 2, batch_sd = 1)
  shift <- 3 * (pb$samples$batch == "batch_2")
  pb <- with_columns(pb, score = pb$samples$score + shift, time = pb$samples$time / exp(shift))
  for (outcome in both_outcomes()) {
    set.seed(1)
    naive <- outcome_fit(pb, outcome, model = model_blend())
    adjusted <- outcome_fit(pb, outcome, model = model_blend(), batch = "batch")
    expect_lt(glance(naive)$p_value, 0.05)
    expect_gt(glance(adjusted)$p_value, 0.05)
    spread <- function(fit) sd(quietly(predict(fit, pb))[[2]])
    expect_lt(spread(adjusted), spread(naive) / 3)
  }
})

test_that("a donor's samples may differ a little in the outcome", {
  pb <- outcome_pseudobulk(n_donors = 40, samples_per_donor = 2, effect = 2)
  pb <- with_columns(pb, score = pb$samples$score + c(0, 0.01), time = pb$samples$time + c(0, 0.01))
  for (outcome in both_outcomes()) expect_lt(glance(outcome_fit(pb, outcome))$p_value, 0.05)
})

test_that("assessments score, permute, print, plot and report", {
  pb <- outcome_pseudobulk(n_donors = 60, abundance = 2)
  features <- feature_spec("cpm", n_genes = 50, composition = TRUE)
  path <- withr::local_tempfile(fileext = ".html")
  for (outcome in both_outcomes()) {
    set.seed(1)
    assessment <- outcome_assessment(
      pb, outcome,
      models = list(blend = model_blend()), features = features, covariates = "age",
      permutations = 4
    )
    metrics <- tidy(assessment)
    expect_setequal(metrics$model, c("blend", "covariates_only", "composition_only"))
    expect_true(all(metrics$conf_low < metrics$estimate + 1e-9))
    expect_true(all(metrics$estimate < metrics$conf_high))
    expect_gt(metrics$conf_low[1], outcome_metrics(outcome)[[1]]$chance)
    expect_equal(metrics$p_value[1], 0.2)
    expect_output(print(assessment), paste0(metrics$metric[1], "_p_value"))
    fit <- outcome_fit(pb, outcome, model = model_blend(), features = features, covariates = "age")
    expect_output(print(fit), outcome_words(outcome)$noun)
    write_report(fit, path, assessment = assessment)
    page <- paste(readLines(path), collapse = " ")
    expect_match(page, "Guessing gives 0")
    expect_no_match(page, "classes|classified")
    expect_refusal(class_accuracy(assessment), "needs classes")
  }
  expect_plot(autoplot(assessment, "calibration", time = 1))
  expect_refusal(autoplot(assessment, "survival", time = 1), "only for the calibration")
})

test_that("predicted survival falls with time and risk, and is calibrated", {
  pb <- outcome_pseudobulk(n_donors = 400, n_genes = 80, n_cell_types = 1)
  set.seed(1)
  fit <- outcome_fit(subset(pb, seq_along(sample) %% 2 == 0), both_outcomes()$survival)
  new <- subset(pb, seq_along(sample) %% 2 == 1)
  predicted <- quietly(predict(fit, new, times = c(0, 1, 4)))
  expect_equal(predicted$.pred_survival_0, rep(1, 200))
  expect_equal(order(predicted$.pred_survival_1), order(-predicted$.pred_risk))
  expect_lt(mean(abs(predicted$.pred_survival_4 - exp(-4 * exp(new$samples$score) / 3))), 0.08)
  expect_refusal(predict(fit, new, times = 365), "follow-up ends")
})

test_that("stable genes are planted ones, and a model of one's own gets the outcome", {
  pb <- outcome_pseudobulk(n_donors = 120, n_signal_genes = 1, effect = 3)
  custom <- model_custom(
    function(x, y, weights) cor(x, if (inherits(y, "Surv")) -unclass(y)[, 1] else y)^3,
    function(object, x) x %*% object
  )
  for (outcome in both_outcomes()) {
    set.seed(1)
    genes <- tidy(quietly(select_stable(pb, outcome, subsamples = 10)))
    expect_true(is_planted(genes[1, ], pb))
    predicted <- outcome_assessment(pb, outcome, models = custom)$predictions
    expect_gt(cor(predicted[[grep("^.pred", names(predicted))[1]]], rank(predicted$sample)), 0.4)
  }
})

test_that("what does not take an outcome says what does", {
  cohort <- simulate_cohort(24, n_genes = 60, n_studies = 2, outcome = "survival", seed = 1)
  pb <- pseudobulk(cohort, "sample", "cell_type")
  survival <- both_outcomes()$survival
  for (outcome in list("age", outcome_numeric("age"), survival)) {
    expect_refusal(find_panel(pb, outcome, "study"), "needs classes.*fit_classifier")
    expect_refusal(score_cells(cohort, outcome, "sample"), "needs classes")
    expect_refusal(rank_cell_types(cohort, outcome, "sample", "cell_type"), "needs classes")
    expect_refusal(outcome_assessment(pb, outcome, controls = 1), "needs classes")
    expect_refusal(predict(outcome_fit(pb, outcome), pb, controls = "D01"), "needs classes")
  }
  expect_refusal(outcome_fit(pb, survival, model = model_forest()), "model_blend")
  expect_refusal(predict(outcome_fit(pb, "age"), pb, times = 1), "only for a model of survival")
  assessment <- quietly(assess_classifier(pb, survival, split = split_kfold(2), folds = 2))
  expect_equal(unique(tidy(assessment)$model), c("blend", "sgl", "lasso"))
})

test_that("commands take a number, and a time with its event", {
  input <- scratch_path("pb.rds")
  saveRDS(outcome_pseudobulk(n_genes = 60), input)
  run <- function(command, ...) {
    out <- file.path(dirname(input), command)
    c(run_main(command, "--input", input, "--out", out, "--overwrite", ...), out = out)
  }
  assessed <- run("assess", "--outcome=score", "--numeric", "--models=lasso", "--k=2", "--folds=2")
  expect_equal(read_output(assessed$out, "metrics.tsv")$metric[1], "r_squared")
  fitted <- run("fit", "--time=time", "--event=event", "--folds=3")
  predicted <- run("predict", "--model", file.path(fitted$out, "model.rds"), "--times", 1, 2)
  expect_named(
    read_output(predicted$out, "predictions.tsv")[2:4],
    c(".pred_risk", ".pred_survival_1", ".pred_survival_2")
  )
  expect_equal(run("fit")$status, 2)
  expect_equal(run("fit", "--outcome=time", "--event=event")$status, 2)
})
