# The forest beside ranger, and TreeSHAP beside the Python packages in shap-peers.py.

x <- matrix(rnorm(30000 * 20), ncol = 20)
tall <- list(x = x, classes = factor(x[, 1] + x[, 2] * x[, 3] + rnorm(30000) > 0))
cases <- list(
  "Forest, paper size, 500 trees" = c(paper_design(), trees = 500, target = 5),
  "Forest, 30,000 x 20, 100 trees of depth 10" = c(tall, trees = 100, depth = 10, target = 4)
)
for (name in names(cases)[has_peer("ranger")]) {
  case <- cases[[name]]
  colnames(case$x) <- seq_len(ncol(case$x))
  ours <- time_of(forest_fit(case$x, case$classes, trees = case$trees, max_depth = case$depth))
  peer <- time_of(ranger::ranger(
    x = case$x, y = case$classes, num.trees = case$trees, max.depth = case$depth,
    importance = "impurity", num.threads = 2, verbose = FALSE
  ))
  report(name, ours, "ranger", peer, case$target)
}

# CELLVERDICT_PYTHON names a Python with what shap-peers.py imports.
python <- Sys.getenv("CELLVERDICT_PYTHON")
if (nzchar(python)) {
  forest <- forest_fit(x, tall$classes, trees = 100, max_depth = 10)
  ours <- time_of(forest_shap(forest, x[1:10000, ], threads = 1))
  file <- tempfile(fileext = ".csv")
  utils::write.csv(data.frame(x, y = as.integer(tall$classes) - 1), file, row.names = FALSE)
  script <- system.file("bench", "shap-peers.py", package = "cellverdict")
  peers <- utils::read.csv(text = system2(python, shQuote(c(script, file)), stdout = TRUE))
  for (i in seq_len(nrow(peers))) {
    report("TreeSHAP, 10,000 rows, 1 thread", ours, peers$peer[i], peers$seconds[i], 5)
  }
}
