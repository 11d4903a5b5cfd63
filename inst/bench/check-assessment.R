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
      metrics <- tidy(assess(
        do.call(cohort_of, c(seed, designs[[name]], effect = 0)),
        models = models
      ))
      metrics$estimate[metrics$metric == "auc"]
    }, double(3))
    means <- sprintf(
      "%s %.3f (SE %.3f)",
      names(models),
      rowMeans(auc),
      apply(auc, 1, sd) / sqrt(cohorts)
    )
    cat("Mean AUC on noise, ", name, ": ", toString(means), "\n", sep = "")
  }
}

# The assessment of a cohort's first `n` donors, and how its models and a fit to all `n` do on the
# other donors. Only the package's internals can show the very models that were assessed new data.
assess_with_truth <- function(pb, n, models, features) {
  cohort <- suppressMessages(new_cohort(rlang::env(
    pb = pb, outcome = "condition", features = features, class_weights = "balanced", threads = 1
  )))
  is_future <- stats::ave(cohort$rows, cohort$classes, FUN = seq_along) > n / 2
  future <- cohort$rows[is_future]
  rows <- cohort$rows <- cohort$rows[!is_future]
  tuning <- list(metric = "log_loss", rule = "one_se", folds = 6, controls = 0)
  jobs <- assessment_jobs(cohort, split_kfold(5), NULL, 0, tuning, NULL)
  whole <- utils::modifyList(jobs[[1]], list(
    name = "whole", training = rows, held_out = integer(), test_set = character(),
    fold = make_folds(cohort$samples$donor[rows], cohort$classes[rows], 6, FALSE)
  ))
  predictions <- bind_tables(lapply(c(jobs, list(whole)), function(job) {
    job$held_out <- c(job$held_out, future)
    job$test_set <- c(job$test_set, rep("future", length(future)))
    split_assessor(cohort, models, tuning, NULL)(job, 1)$predictions
  }))
  truth <- function(rows) unlist(resampled_metrics(predictions[rows, ], TRUE, 0))
  is_new <- predictions$test_set == "future"
  c(score_predictions(predictions[!is_new, ], TRUE, 0.8)$metrics, list(
    assessed = truth(is_new & predictions$split != "whole"),
    whole = truth(predictions$split == "whole")
  ))
}
environment(assess_with_truth) <- asNamespace("cellverdict")

if (wanted("coverage")) {
  for (design in list(c(40, 0), c(40, 0.25), c(100, 0.25), c(24, 0.6), c(60, 0.45))) {
    set.seed(1)
    covered <- lapply(2000 + seq_len(cohorts), function(seed) {
      pb <- cohort_of(seed, n_donors = design[1] + 300, effect = design[2])
      run <- assess_with_truth(pb, design[1], models, features)
      above <- function(truth) truth >= run$conf_low
      below <- function(truth) truth <= run$conf_high
      shares <- rbind(
        "the assessed models" = above(run$assessed) & below(run$assessed),
        "the fit to all donors" = above(run$whole) & below(run$whole)
      )
      `colnames<-`(shares, paste(run$model, abbreviate(run$metric, 3)))
    })
    cat("Coverage with", design[1], "donors and effect", design[2], "\n")
    print(round(Reduce(`+`, covered) / cohorts, 2), width = 200)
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
