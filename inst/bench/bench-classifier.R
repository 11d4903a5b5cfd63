# The classifier at the paper's size: 246 samples x 11 cell types x 12,000 genes.

pb <- paper_pseudobulk()
fit_time <- time_of(fit_classifier(pb, "condition"))
if (has_peer("glmnet")) {
  report("fit_classifier(), default grid", fit_time, "90 glmnet paths", 90 * glmnet_path_time(), 1)
}
report(
  "select_stable(), 100 subsamples",
  time_of(select_stable(pb, "condition")),
  "3 default fits",
  3 * fit_time,
  1
)

linear <- list(sgl = model_sgl(), lasso = model_lasso())
report(
  "assess_classifier(), without the forest",
  time_of(assess_classifier(pb, "condition", models = linear)), "5 default fits", 5 * fit_time, 1
)

if (file.exists("/proc/self/clear_refs")) {
  counts_mb <- 8 * length(pb$counts) / 2^20
  cat(sprintf(
    "Peak memory of a fit, counts included: %.2fx the counts' %.0f MB (target: under 3x)\n",
    1 + peak_rise(fit_classifier(pb, "condition")) / counts_mb, counts_mb
  ))
}
