# The forest beside ranger, and TreeSHAP beside the Python packages in shap-peers.py.

labelled <- function(n, p) {
  x <- matrix(rnorm(n * p), n, dimnames = list(NULL, paste0("x", seq_len(p))))
  list(x = x, y = factor(x[, 1] + x[, 2] * x[, 3] + rnorm(n) > 0))
}
beside_ranger <- function(workload, data, trees, max_depth, target) {
  ours <- time_of(forest_fit(data$x, data$y, trees = trees, max_depth = max_depth))
  peer <- time_of(ranger::ranger(
    x = data$x, y = data$y, num.trees = trees, max.depth = max_depth, importance = "impurity",
    num.threads = 2, verbose = FALSE
  ))
  report(workload, ours, "ranger", peer, target)
}
tall <- labelled(30000, 20)
if (has_peer("ranger")) {
  wide <- paper_design()
  colnames(wide$x) <- seq_len(ncol(wide$x))
  beside_ranger("Forest, paper size, 500 trees", list(x = wide$x, y = wide$classes), 500, NULL, 5)
  beside_ranger("Forest, 30,000 x 20, 100 trees of depth 10", tall, 100, 10, 4)
}

# CELLVERDICT_PYTHON names a Python with scikit-learn, shap and woodelf_explainer.
python <- Sys.getenv("CELLVERDICT_PYTHON")
if (nzchar(python)) {
  forest <- forest_fit(tall$x, tall$y, trees = 100, max_depth = 10)
  ours <- time_of(forest_shap(forest, tall$x[1:10000, ], threads = 1))
  file <- tempfile(fileext = ".csv")
  utils::write.csv(data.frame(tall$x, y = as.integer(tall$y) - 1), file, row.names = FALSE)
  script <- system.file("bench", "shap-peers.py", package = "cellverdict")
  peers <- utils::read.csv(text = system2(python, shQuote(c(script, file)), stdout = TRUE))
  for (i in seq_len(nrow(peers))) {
    report("TreeSHAP, 10,000 rows, 1 thread", ours, peers$peer[i], peers$seconds[i], 5)
  }
}
