# Outputs of cna, scanpy and shap on synthetic inputs; see fixtures/cells/README.md.
cell_fixture <- function(name) {
  utils::read.csv(test_path("fixtures", "cells", paste0(name, ".csv.gz")))
}

# A small cohort in which the first (common) and last (rare) cell types change in abundance.
cell_cohort <- function(seed = 1, n_donors = 20, n_cells = 100, abundance = 3, n_genes = 4, ...) {
  simulate_cohort(
    n_donors = n_donors, n_genes = n_genes, n_cell_types = 6, n_cells = n_cells, effect = 0,
    depth = 5 * n_genes, proportions = rep(c(5, 1), c(5, 1)), abundance = abundance,
    abundance_types = c(1, 6), ..., seed = seed
  )
}

quick_scores <- function(x, ..., repeats = 1, tune = 1, trees = 20, seed = 1) {
  set.seed(seed)
  quietly(score_cells(x, "condition", "sample", ..., repeats = repeats, tune = tune, trees = trees))
}
