# Is assess_classifier() honest? Chance on noise, the coverage of its intervals, and uniform
# permutation p-values, over many simulated cohorts.
# Usage: Rscript check-assessment.R [cohorts] [null] [coverage] [permutations]
library(cellverdict)
options(cellverdict.threads = 1, cli.progress_show_after = Inf)
arguments <- commandArgs(TRUE)
cohorts <- as.integer(c(arguments, 100)[1])
wanted <- function(part) length(arguments) < 2 || part %in% arguments

cohort_of <- function(seed, ...) {
  cohort <- simulate_cohort(n_genes = 150, n_cell_types = 3, aggregate = TRUE, seed = seed, ...)
  pseudobulk(cohort, "sample", "cell_type", donor = "donor", n_cells = "n_cells")
}
models <- list(sgl = model_sgl(0.95), lasso = model_lasso(), forest = model_forest(20, 100))
features <- feature_spec("cpm", "naive")
assess <- function(pb, ...) {
  suppressMessages(assess_classifier(pb, "condition", features = features, folds = 4, ...))
}

if (wanted("null")) {
  designs <- list(
    "40 donors" = list(n_donors = 40),
    "3 samples a donor" = list(n_donors = 20, samples_per_donor = 3, donor_sd = 0.6),
    "classes 5 to 1" = list(n_donors = c(50, 10))
  )
  for (name in names(designs)) {
    set.seed(1)
    auc <- vapply(seq_len(cohorts), function(seed) {
      metrics <- tidy(assess(do.call(cohort_of, c(seed, designs[[name]], effect = 0)), models = models))
      metrics$estimate[metrics$metric == "auc"]
    }, double(3))
    means <- sprintf("%s %.3f (SE %.3f)", names(models), rowMeans(auc), apply(auc, 1, sd) / sqrt(cohorts))
    cat("Mean AUC on noise, ", name, ": ", toString(means), "\n", sep = "")
  }
}

# The truth is how the model fitted to the whole cohort does on 600 new donors.
true_metrics <- function(model, training, future) {
  fit <- suppressMessages(fit_classifier(training, "condition", model = model, features = features, folds = 4))
  p <- suppressWarnings(suppressMessages(predict(fit, future)))$.pred_disease
  ill <- future$samples$condition == "disease"
  right <- ifelse(ill, p, 1 - p)
  balanced <- function(values) mean(tapply(values, ill, mean))
  c(
    balanced((round(p, 9) > 0.5) == ill), mean(outer(p[ill], p[!ill], function(a, b) (a > b) + (a == b) / 2)),
    balanced(-log(pmax(right, 1e-6))), balanced((1 - right)^2)
  )
}

if (wanted("coverage")) {
  for (design in list(c(40, 0), c(40, 0.25), c(100, 0.25), c(24, 0.6), c(60, 0.6))) {
    set.seed(1)
    covered <- vapply(seq_len(cohorts), function(seed) {
      pb <- cohort_of(seed, n_donors = design[1] + 600, effect = design[2])
      is_training <- ave(pb$samples$age, pb$samples$condition, FUN = seq_along) <= design[1] / 2
      training <- subset(pb, is_training)
      metrics <- tidy(assess(training, models = models))
      truth <- unlist(lapply(models, true_metrics, training, subset(pb, !is_training)))
      c(truth >= metrics$conf_low & truth <= metrics$conf_high, truth[2])
    }, double(13))
    cat("Coverage,", design[1], "donors, effect", design[2], "(true AUC", round(mean(covered[13, ]), 2), "):\n")
    print(matrix(rowMeans(covered)[1:12], 3, byrow = TRUE, dimnames = list(
      names(models), c("balanced_accuracy", "auc", "log_loss", "brier")
    )), digits = 2)
  }
}

if (wanted("permutations")) {
  set.seed(1)
  p_values <- vapply(seq_len(cohorts), function(seed) {
    pb <- cohort_of(seed, n_donors = 18, samples_per_donor = 1 + seed %% 2, effect = 0)
    tidy(assess(pb, models = models["lasso"], split = split_kfold(3), permutations = 9))$p_value[2]
  }, 0)
  counts <- tabulate(round(10 * p_values), 10)
  cat("Permutation p-values of 0.1, 0.2, ..., 1 on noise:", counts, "\n")
  cat("Chi-squared test of uniformity: p =", signif(chisq.test(counts)$p.value, 2), "\n")
}
