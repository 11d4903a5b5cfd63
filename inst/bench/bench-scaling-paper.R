# The main job at the paper's size, and with ten times its samples, which takes 10 GB.
source(file.path(bench_folder, "scaling.R"), local = TRUE)

scale_up("samples, 11 x 12,000", c(25, 246, 2460), quote(pb <- paper_pseudobulk(n)), alist(
  "fit_classifier()" = fit <- fit_classifier(pb, "condition"),
  "predict()" = predict(fit, pb)
))
