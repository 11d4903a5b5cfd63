# Whether cell scores find what was planted, and nothing where nothing was.
# Rscript check-cell-scores.R [cohorts for each case] [pattern of cases]

library(cellverdict)
arguments <- commandArgs(TRUE)
seeds <- seq_len(as.numeric(c(arguments, 20)[1]))
auc_score <- cellverdict:::auc_score

simulate <- function(n_cells = 200, n_donors = 30, ...) {
  simulate_cohort(
    n_donors = n_donors, n_genes = 4, depth = 1, n_cell_types = 10, n_cells = n_cells, effect = 0,
    proportions = rep(c(100, 40), c(7, 3)), abundance_types = c(1, 10), ...
  )
}
score <- function(cohort, ..., kept = TRUE, repeats = 1) {
  score_cells(
    cohort$cell_data[kept, ], "condition", "sample",
    embedding = cohort$embedding[kept, ], donor = "donor", repeats = repeats, shap = FALSE, ...
  )
}
# The AUROC of the score for each expanded population against the unchanged ones.
recovery <- function(cohort, scores, among = TRUE) {
  type <- cohort$cell_data$cell_type
  vapply(c(common = "type_01", rare = "type_10"), function(expanded) {
    kept <- among & (type == expanded | !type %in% c("type_01", "type_10"))
    auc_score(tidy(scores)$score[kept], type[kept] == expanded)
  }, 0)
}
by_sex <- function(interaction) {
  cohort <- simulate(800, abundance = 3, interaction = interaction)
  scores <- score(cohort, interactions = "sex", repeats = 3)
  female <- cohort$cell_data$sex == "female"
  expanded <- cohort$cell_data$cell_type %in% c("type_01", "type_10")
  means <- tapply(tidy(scores)$score[expanded], cohort$cell_data$sex[expanded], mean)
  c(recovery(cohort, scores, female), score = means)
}
expansion <- function(...) {
  cohort <- simulate(800, abundance = 3, ...)
  scores <- score(cohort, repeats = 3)
  c(recovery(cohort, scores), donors = scores$auc)
}
rejections <- function(cohort, ...) {
  tested <- glance(test_neighborhoods(cohort, "condition", "sample", embedding = "PCA", ...))
  c(p = tested$p_value, rejected = tested$p_value <= 0.05, any_cell = tested$n_significant > 0)
}

cases <- list(
  "effect: threefold" = function() expansion(),
  "effect: threefold, donors vary more" = function() expansion(proportion_sd = 0.5, donor_sd = 0.5),
  "effect: females only" = function() by_sex("specific"),
  "effect: opposite in females" = function() by_sex("opposite"),
  "null" = function() score(simulate())$auc,
  "null: age and sex" = function() {
    score(simulate(), covariates = c("age", "sex"), interactions = c("age", "sex"))$auc
  },
  "null: controls have 3 times the cells" = function() {
    cohort <- simulate(300)
    cells <- cohort$cell_data
    score(cohort, kept = cells$condition == "control" | runif(nrow(cells)) < 1 / 3)$auc
  },
  "null: 25 to 5 donors" = function() score(simulate(n_donors = c(25, 5)))$auc,
  "null: 3 samples a donor" = function() score(simulate(70, samples_per_donor = 3))$auc,
  "null: three classes" = function() score(simulate(classes = c("a", "b", "c")))$auc,
  "null: NMF" = function() score(simulate(100), latent = "nmf", tune = 1)$auc,
  "null: Harmony" = function() {
    score(simulate(60, n_batches = 3), harmony = c("sample", "batch"), tune = 1)$auc
  },
  "CNA null" = function() rejections(simulate(), covariates = "age"),
  "CNA null: 3 samples a donor" = function() {
    rejections(simulate(70, samples_per_donor = 3, n_batches = 3), donor = "donor", batch = "batch")
  }
)
if (!requireNamespace("harmony", quietly = TRUE)) cases[["null: Harmony"]] <- NULL

for (name in grep(c(arguments[-1], "")[1], names(cases), value = TRUE)) {
  values <- do.call(rbind, lapply(seeds, function(seed) {
    set.seed(seed)
    suppressMessages(cases[[name]]())
  }))
  cat(name, "\n", sprintf(
    "  %s: mean %.3f, standard error %.3f, least %.3f\n",
    if (ncol(values) == 1) "donor AUC" else colnames(values),
    colMeans(values), apply(values, 2, sd) / sqrt(nrow(values)), apply(values, 2, min)
  ), sep = "")
}
