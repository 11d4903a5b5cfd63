# The neighbour graph beside RcppHNSW, and cell scores as a whole.

recall <- function(points, index) {
  turned <- t(points)
  mean(vapply(sample.int(nrow(points), 100), function(cell) {
    mean(index[cell, ] %in% order(colSums((turned - points[cell, ])^2))[1:30])
  }, 0))
}
noise <- matrix(rnorm(1e5 * 20), ncol = 20)
# Points with no structure are the hardest case for a search.
clouds <- list(
  "10 clusters" = noise + matrix(rnorm(200, 0, 3), 10)[sample.int(10, 1e5, TRUE), ],
  "no structure" = noise
)
for (name in names(clouds)[has_peer("RcppHNSW")]) {
  points <- clouds[[name]]
  ours <- time_of(found <- cellverdict:::find_neighbors(points, 30, 2))
  peer <- time_of(other <- RcppHNSW::hnsw_knn(points, 30, n_threads = 2))
  workload <- sprintf(
    "Graph, 100,000 x 20, %s, recall %.3f (peer %.3f)",
    name, recall(points, t(found) + 1), recall(points, other$idx)
  )
  report(workload, ours, "RcppHNSW", peer, 4)
}

cohort <- simulate_cohort(30, n_genes = 4, n_cell_types = 10, n_cells = 1000, abundance = 3)
embedding <- cbind(cohort$embedding, matrix(rnorm(length(cohort$embedding)), ncol = 10))
ours <- time_of(score_cells(cohort, "condition", "sample", embedding = embedding))
report("score_cells(), 30,000 cells x 20", ours, "time limit", 15, 1)

one <- time_of(score_cells(cohort, "condition", "sample", embedding = embedding, threads = 1))
report("score_cells(), 30,000 cells x 20", ours, "one thread", one, 1.8)

cna_time <- function(donors, cells) {
  cohort <- simulate_cohort(donors, n_genes = 4, n_cell_types = 10, n_cells = cells, abundance = 2)
  time_of(test_neighborhoods(cohort, "condition", "sample", embedding = cohort$embedding))
}
many <- cna_time(1000, 100)
workload <- "test_neighborhoods(), 1,000 donors x 100 cells"
report(workload, many, "100 donors x 1,000", cna_time(100, 1000), 1 / 15)
report(workload, many, "100 donors x 100", cna_time(100, 100), 1 / 15)
