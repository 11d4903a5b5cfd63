library(cellverdict)
set.seed(1)
out <- commandArgs(TRUE)
dir.create(out, showWarnings = FALSE)

# Two of six cell types carry a weak signal, in 20 of 2,000 genes each.
cohort <- simulate_cohort(
  n_donors = 80,
  n_genes = 2000,
  n_cell_types = 6,
  n_cells = 500,
  effect = 0.45
)
pb <- pseudobulk(cohort, sample = "sample", cell_type = "cell_type", donor = "donor")
is_new <- seq_len(nrow(pb$samples)) %% 8 == 0
training <- subset(pb, !is_new)
new_patients <- subset(pb, is_new)

fit <- fit_classifier(training, outcome = "condition")
predictions <- predict(fit, new_patients)
predictions$truth <- new_patients$samples$condition
assessment <- assess_classifier(training, outcome = "condition", folds = 5)
for (result in list(pb, fit, predictions, assessment)) {
  cat("\n")
  print(result)
}

tables <- list(
  signature = tidy(fit), tuning = fit$tuning, predictions = predictions,
  metrics = tidy(assessment), planted_genes = cohort$truth$genes
)
for (name in names(tables)) {
  path <- file.path(out, paste0(name, ".tsv"))
  utils::write.table(tables[[name]], path, sep = "\t", quote = FALSE, row.names = FALSE)
}
plots <- list(
  cells = autoplot(pb), paths = autoplot(fit), tuning = autoplot(fit, "tuning"),
  signature = autoplot(fit, "signature"), roc = autoplot(assessment, "roc"),
  contributions = autoplot(explain_samples(fit, new_patients))
)
for (name in names(plots)) {
  ggplot2::ggsave(
    file.path(out, paste0(name, ".png")),
    plots[[name]],
    width = 8,
    height = 4.5,
    dpi = 110
  )
}
saveRDS(fit, file.path(out, "model.rds"))
write_report(fit, file.path(out, "report.html"), assessment = assessment)
cat("\nTables, plots and report.html are in ", out, "\n", sep = "")
