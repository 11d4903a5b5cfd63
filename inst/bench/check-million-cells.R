# Time, memory and accuracy of score_cells() with defaults on a million cells of 100 donors.
# Rscript check-million-cells.R [cells]. The peak memory is read from Linux's /proc.

library(cellverdict)
n <- as.numeric(c(commandArgs(TRUE), 1e6)[1])
set.seed(1)
cohort <- simulate_cohort(
  n_donors = 100, n_genes = 4, depth = 1, n_cell_types = 10, n_cells = n / 100, effect = 0,
  proportions = rep(c(100, 40, 5), c(7, 2, 1)), abundance = 3, abundance_types = c(1, 10)
)
embedding <- cbind(cohort$embedding, matrix(rnorm(length(cohort$embedding)), ncol = 10))
time <- system.time(scores <- score_cells(cohort, "condition", "sample", embedding = embedding))
print(scores)
cat(sprintf("%.0f s, %.0f CPU s (target: 600 s and 8 GB)\n", time[["elapsed"]], sum(time[1:2])))
writeLines(grep("VmHWM", readLines("/proc/self/status"), value = TRUE))

type <- cohort$cell_data$cell_type
for (expanded in cohort$truth$abundance$cell_type) {
  kept <- type == expanded | !type %in% cohort$truth$abundance$cell_type
  auc <- cellverdict:::auc_score(tidy(scores)$score[kept], type[kept] == expanded)
  cat(sprintf("%s, %.1f%% of cells: AUROC %.3f\n", expanded, 100 * mean(type == expanded), auc))
}
for (plot in c("map", "cell_types", "samples", "shap")) {
  file <- tempfile(fileext = ".png")
  drawn <- system.time(ggplot2::ggsave(file, autoplot(scores, plot), width = 7, height = 5))
  cat(sprintf("Plot %s: %.1f s\n", plot, drawn[["elapsed"]]))
}
