# The classifier at the paper's size: 246 samples x 11 cell types x 12,000 genes.

pb <- paper_pseudobulk()
fit_time <- time_of(fit_classifier(pb, "condition"))
assess_time <- time_of(assess_classifier(pb, "condition"))
if (has_peer("glmnet")) {
  path_time <- glmnet_path_time()
  report("fit_classifier()", fit_time, "12 glmnet paths", 12 * path_time, 1)
  report("assess_classifier()", assess_time, "80 glmnet paths", 80 * path_time, 1)
}
on_one_thread <- function(name, job, two = time_of(job(pb, "condition"))) {
  report(name, two, "one thread", time_of(job(pb, "condition", threads = 1)), 1.8)
}
on_one_thread("fit_classifier()", fit_classifier, fit_time)
on_one_thread("assess_classifier()", assess_classifier, assess_time)
on_one_thread("find_panel()", find_panel)
on_one_thread("select_stable()", select_stable)
on_one_thread("rank_cell_types()", rank_cell_types)
on_one_thread("test_genes()", test_genes)
on_one_thread("check_samples()", check_samples)

if (file.exists("/proc/self/clear_refs")) {
  counts_mb <- 8 * length(pb$counts) / 2^20
  cat(sprintf(
    "Peak memory of a fit, counts included: %.2fx the counts' %.0f MB (target: under 3x)\n",
    1 + peak_rise(fit_classifier(pb, "condition")) / counts_mb, counts_mb
  ))
}
