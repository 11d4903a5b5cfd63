# rank_cell_types() beside Augur's loop of randomForest fits, on two cell types, one a worker.
source(file.path(bench_folder, "augur.R"), local = TRUE)
cohort <- simulate_cohort(20, n_genes = 8000, n_cell_types = 2, n_cells = 60, depth = 3000)
ours <- function(...) rank_cell_types(cohort, "condition", "sample", "cell_type", ...)
by_cell <- time_of(ours(folds_by = "cell"))

if (has_peer("randomForest")) {
  members <- split(seq_len(ncol(cohort$counts)), cohort$cell_data$cell_type)
  peer <- time_of(parallel::mclapply(members, mc.cores = 2, function(cells) {
    plain_augur(cohort$counts[, cells], cohort$cell_data$condition[cells], 50)
  }))
  report("rank_cell_types() by cell, 8,000 genes, 2 types", by_cell, "Augur's loop", peer, 20)
}
report("  by donor", time_of(ours()), "ours, by cell", by_cell)
