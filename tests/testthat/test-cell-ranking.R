small_cohort <- function(seed = 1, n_donors = 12, n_genes = 150, n_cell_types = 3, n_cells = 80,
                         ...) {
  simulate_cohort(
    n_donors = n_donors, n_genes = n_genes, n_cell_types = n_cell_types, n_cells = n_cells, ...,
    n_signal_types = 1, depth = 500, seed = seed
  )
}

ranking_of <- function(x, ..., n_subsamples = 4, trees = 30) {
  withr::with_seed(1, quietly(
    rank_cell_types(
      x, "condition", "sample", "cell_type", ..., n_subsamples = n_subsamples, trees = trees
    )
  ))
}

test_that("the type with signal comes first, whatever the threads or the storage", {
  cohort <- small_cohort()
  ranking <- ranking_of(cohort, threads = 1)
  expect_equal(ranking$cell_type[1], "type_1")
  expect_gt(ranking$conf_low[1], 0.7)
  expect_true(all(ranking$auc[-1] < 0.65 & ranking$conf_low[-1] < 0.5))
  expect_identical(ranking, ranking_of(cohort, threads = 2))
  for (counts in list(as.matrix(cohort$counts), methods::as(cohort$counts, "RsparseMatrix"))) {
    expect_identical(ranking, ranking_of(counts, cell_data = cohort$cell_data))
  }
  expect_plot(autoplot(ranking))
})

test_that("counts that are read in blocks give the same ranking", {
  skip_if_not_installed("DelayedArray")
  cohort <- small_cohort(n_genes = 1200, n_cell_types = 1, n_cells = 20)
  withr::local_options(cellverdict.block_size = 2e4)
  delayed <- DelayedArray::DelayedArray(as.matrix(cohort$counts))
  expect_identical(
    ranking_of(delayed, cell_data = cohort$cell_data, folds_by = "cell"),
    ranking_of(cohort, folds_by = "cell")
  )
})

test_that("donor effects pass for disease only if cells are held out", {
  cohorts <- lapply(1:12, small_cohort, n_cell_types = 1, n_cells = 30, effect = 0, donor_sd = 1)
  by_donor <- bind_tables(lapply(cohorts, ranking_of))
  expect_lt(abs(mean(by_donor$auc) - 0.5), 0.08)
  expect_gte(sum(by_donor$conf_low < 0.5 & by_donor$conf_high > 0.5), 10)
  by_cell <- ranking_of(cohorts[[1]], folds_by = "cell")
  expect_gt(by_cell$auc, 0.75)
  expect_true(is.na(by_cell$conf_low))
})

test_that("holding cells out agrees with Augur's procedure on randomForest", {
  skip_if_not_installed("randomForest")
  source(system.file("bench", "augur.R", package = "cellverdict"), local = TRUE)
  withr::local_seed(1)
  cohort <- small_cohort(n_genes = 1200, n_cell_types = 1, n_cells = 25, n_signal_genes = 100)
  peer <- plain_augur(cohort$counts, cohort$cell_data$condition, 40)
  ours <- ranking_of(cohort, folds_by = "cell", n_subsamples = 100, trees = 100)
  expect_gt(mean(peer), 0.6)
  expect_lt(abs(ours$auc - mean(peer)), 3 * sd(peer) * sqrt(1 / 40 + 1 / 100))
})

test_that("a signal in three of many genes is found, also in paired donors and three classes", {
  sparse <- small_cohort(n_genes = 1000, n_cell_types = 1, n_signal_genes = 3, effect = 4)
  expect_gt(ranking_of(sparse)$auc, ranking_of(sparse, folds_by = "cell")$auc + 0.15)
  expect_gt(ranking_of(small_cohort(n_donors = 4, n_cell_types = 1, paired = TRUE))$auc, 0.85)
  expect_gt(ranking_of(small_cohort(n_cell_types = 1, classes = c("a", "b", "c")))$auc, 0.85)
})

test_that("the donor-level AUC weighs donors alike and counts ties a half", {
  class <- factor(c(1, 1, 1, 1, 2, 2))
  score <- c(0.9, 0.9, 0.9, 0.2, 0.5, 0.2)
  auc <- donor_auc(list(cbind(1 - score, score)), list(1:6), class, factor(c(1, 1, 1, 2, 3, 4)))
  expect_equal(auc[1], auc_score(score[3:6], class[3:6] == 2))
})

test_that("every cell type gets a row, with the reason if it is skipped", {
  cohort <- small_cohort()
  cells <- cohort$cell_data
  cells$cell_type[cells$cell_type == "type_3" & cells$condition == "disease"] <- "only {sick}"
  cells$cell_type[cells$donor %in% c("D01", "D12")] <- "private"
  ranking <- ranking_of(cohort$counts, cell_data = cells)
  status <- set_names(ranking$status, ranking$cell_type)
  expect_setequal(ranking$cell_type, cells$cell_type)
  expect_equal(status[["only {sick}"]], "too few cells: control has 0 of 20")
  expect_equal(status[["private"]], "too few donors: control has 1 of 2")
  expect_equal(is.na(ranking$auc), ranking$status != "ranked")
  expect_equal(unique(ranking$classes), "control vs disease")
  expect_plot(autoplot(ranking))
  expect_refusal(ranking_of(cohort, min_cells = 1e4), "No cell type can be ranked")
  expect_refusal(ranking_of(log1p(cohort$counts), cell_data = cells), "Raw counts are needed")
  expect_refusal(ranking_of(cohort, folds_by = "sample"), "`folds_by` must be one of")
})

test_that("the command ranks a file", {
  input <- withr::local_tempfile(fileext = ".rds")
  out <- withr::local_tempfile()
  saveRDS(small_cohort(), input)
  run <- run_main(
    "rank-cell-types", "--input", input, "--sample", "sample", "--cell-type", "cell_type",
    "--outcome", "condition", "--n-subsamples", 4, "--trees", 30, "--out", out
  )
  expect_equal(run$status, 0)
  expect_equal(read_output(out, "ranking.tsv")$auc, ranking_of(small_cohort())$auc)
})

test_that("barcodes are refused as cell types or samples", {
  n <- 1e5 + 1
  counts <- Matrix::sparseMatrix(rep(1, n), seq_len(n), x = 1, dimnames = list("gene", NULL))
  cells <- data.frame(sample = rep_len(1:2, n), barcode = seq_len(n))
  expect_refusal(
    rank_cell_types(counts, "sample", "sample", "barcode", cell_data = cells),
    "100,001 different labels.*10,000.*barcodes"
  )
  expect_refusal(pseudobulk(counts, "barcode", cell_data = cells), "limit of 100,000.*barcodes")
})
