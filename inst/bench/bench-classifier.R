# The classifier at the paper's size: 246 samples x 11 cell types x 12,000 genes.

pb <- paper_pseudobulk()
fit_time <- time_of(fit <- fit_classifier(pb, "condition"))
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
  resident_mb <- function(field) {
    as.double(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1024
  }
  invisible(gc())
  writeLines("5", "/proc/self/clear_refs")
  before <- resident_mb("^VmRSS")
  suppressMessages(fit_classifier(pb, "condition"))
  counts_mb <- 8 * length(pb$counts) / 2^20
  cat(sprintf(
    "Peak memory of a fit, counts included: %.2fx the counts' %.0f MB (target: under 3x)\n",
    1 + (resident_mb("^VmHWM") - before) / counts_mb, counts_mb
  ))
}

# The steps after a fit, which have no peer.
one_patient <- subset(pb, sample == sample[1])
steps <- alist(
  "learn_features()" = learn_features(pb),
  "predict(), 246 samples" = predict(fit, pb),
  "predict(), one sample" = predict(fit, one_patient),
  "explain_samples(), 246 samples" = explain_samples(fit, pb),
  "print(), tidy() and coef_path()" = list(capture.output(fit), tidy(fit), coef_path(fit)),
  "autoplot(), drawn" = print(autoplot(fit)),
  "write_report()" = write_report(fit, tempfile())
)
grDevices::pdf(NULL)
for (name in names(steps)) report(name, time_of(eval(steps[[name]])), "one default fit", fit_time)
invisible(grDevices::dev.off())

# Ten times the samples or genes may cost fifteen times the time.
fit_tenth <- function(...) {
  small <- paper_pseudobulk(...)
  time_of(fit_classifier(small, "condition"))
}
report("fit_classifier()", fit_time, "15 x (25 samples)", 15 * fit_tenth(n_donors = 25), 1)
report("fit_classifier()", fit_time, "15 x (1,200 genes)", 15 * fit_tenth(n_genes = 1200), 1)
