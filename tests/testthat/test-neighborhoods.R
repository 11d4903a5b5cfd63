fixture_graph <- function(name) {
  edges <- cell_fixture(name)
  Matrix::sparseMatrix(edges$i, edges$j, x = as.double(edges$w), dims = c(500, 500), index1 = FALSE)
}

exact_neighbors <- function(reference, queries, k) {
  apply(queries, 1, function(query) order(colSums((t(reference) - query)^2))[seq_len(k)] - 1L)
}

quick_test <- function(x, ..., permutations = 199) {
  quietly(test_neighborhoods(x, "condition", "sample", ..., permutations = permutations))
}

test_that("abundances and the stopping rule equal cna's", {
  cells <- cell_fixture("nam_cells")
  check <- function(name, steps, graph = "nam_graph", sample = "sample", auto = FALSE, ...) {
    found <- neighborhood_abundance(
      matrix_graph(fixture_graph(graph)), as.integer(factor(cells[[sample]])), 2,
      if (!auto) steps, ...
    )
    expect_equal(found$steps, steps)
    expect_lt(max(abs(t(found$values) - as.matrix(cell_fixture(name)))), 1e-10)
    found$values
  }
  check("nam_steps1", 1)
  check("nam_steps3", 3)
  check("nam_steps2_self05", 2, self_weight = 0.5)
  check("nam_directed_steps4", 4, "nam_graph_directed")
  check("nam_auto_b", 6, sample = "sample_b", auto = TRUE)
  abundance <- check("nam_auto", 3, auto = TRUE)
  axes <- engine(rs_principal_axes, abundance, 5L, TRUE, NULL)
  features <- engine(rs_project_columns, abundance, axes, TRUE, NULL)
  unit <- sweep(features, 2, sqrt(colSums(features^2)), "/")
  expected <- as.matrix(cell_fixture("nam_auto_pcs"))
  expect_lt(max(abs(sweep(unit, 2, sign(colSums(unit * expected)), "*") - expected)), 1e-10)
})

test_that("both graphs equal scanpy's", {
  points <- as.matrix(cell_fixture("nam_cells")[paste0("x", 0:3)])
  # scanpy solves for the weights only to 1e-5.
  ours <- fuzzy_graph(points, 8, 2)
  theirs <- matrix_graph(fixture_graph("nam_graph"))
  expect_identical(ours[1:2], theirs[1:2])
  expect_lt(max(abs(ours$weights - theirs$weights)), 1e-5)
  expect_equal(
    c(apply(find_neighbors(points, 8, 2), 2, sort)),
    matrix_graph(fixture_graph("nam_graph_directed"))$neighbors
  )
})

test_that("the search finds 95% of neighbours, whatever the data or threads", {
  set.seed(1)
  noise <- matrix(rnorm(8000 * 20), ncol = 20)
  clouds <- list(noise, noise[, 1:2], exp(2 * noise[, 1:8]), 1e9 + noise[, 1:5] + 50 * 1:8)
  for (points in clouds) {
    reference <- points[-(1:100), ]
    found <- cbind(
      find_neighbors(reference, 30, 2, points[1:100, ]),
      find_neighbors(reference, 30, 2)[, 1:50]
    )
    exact <- exact_neighbors(reference, points[1:150, ], 30)
    expect_gt(mean(vapply(1:150, function(i) mean(found[, i] %in% exact[, i]), 0)), 0.95)
  }
  expect_identical(find_neighbors(noise, 10, 1), find_neighbors(noise, 10, 3))
})

test_that("a duplicate is its own first neighbour, and its others favour no sample", {
  index <- find_neighbors(matrix(rep(0:1, c(5000, 3)) + 0), 30, 2)
  expect_equal(index[1, ], 0:5002)
  expect_true(all(apply(index, 2, anyDuplicated) == 0))
  expect_setequal(index[-1, 1] %/% 2500, 0:1)
})

test_that("each fold's latent features equal those of plain R, for training and held-out cells", {
  cohort <- simulate_cohort(40, n_genes = 4, n_cell_types = 4, n_cells = 20, seed = 1)
  study <- list(embedding = cohort$embedding, sample = factor(cohort$cell_data$sample))
  folds <- lapply(0:2, cell_fold, seq_along(study$sample), as.integer(study$sample) %% 3)
  settings <- list(latent = "pca", n_latent = 3, neighbors = 10, steps = 2, threads = 2)
  found <- learn_latent(study, folds, settings)
  for (i in seq_along(folds)) {
    train <- study$embedding[folds[[i]]$train, ]
    near <- function(points) {
      t(apply(exact_neighbors(train, points, 10) + 1, 2, tabulate, nbins = nrow(train)))
    }
    step <- proportions(near(train) + diag(nrow(train)), 2)
    start <- proportions(model.matrix(~ 0 + droplevels(study$sample[folds[[i]]$train])), 2)
    z <- scale(t(step %*% step %*% start))
    expected <- crossprod(z, svd(z)$u[, 1:3])
    expected <- sweep(expected, 2, sign(colSums(expected * found[[i]]$train)), "*")
    expect_equal(found[[i]]$train, expected, ignore_attr = TRUE)
    held_out <- near(study$embedding[folds[[i]]$test, ]) %*% expected / 10
    expect_equal(found[[i]]$test, held_out, ignore_attr = TRUE)
  }
})

test_that("the association test equals cna's", {
  cells <- cell_fixture("nam_cells")
  samples <- cell_fixture("nam_samples")
  expected <- cell_fixture("nam_auto_assoc")
  set.seed(1)
  tested <- test_neighborhoods(
    cells, "y", "sample",
    embedding = cells[paste0("x", 0:3)], sample_data = samples, min_cells = 1,
    graph = fixture_graph("nam_graph")
  )
  expect_lt(max(abs(tidy(tested)$coefficient - expected$coef)), 1e-10)
  # The rates rest on other permutations than cna's.
  expect_lt(mean(abs(tidy(tested)$fdr - expected$coef_fdr)), 0.01)
  expect_equal(glance(tested)$n_components, 4)
  expect_equal(glance(tested)$r_squared, 0.6657039448961275, tolerance = 1e-10)
  expect_equal(glance(tested)$p_value, 1 / 1001)
})

test_that("coefficients are partial correlations, and the test finds an expansion", {
  cohort <- cell_cohort(n_batches = 2)
  cells <- cohort$cell_data
  set.seed(1)
  tested <- quick_test(cohort, covariates = "age", batch = "batch")
  graph <- fuzzy_graph(cohort$embedding, 15, 2)
  abundance <- neighborhood_abundance(graph, as.integer(factor(cells$sample)), 2)$values
  samples <- cells[!duplicated(cells$sample), ]
  rest <- function(y) residuals(lm(y ~ samples$age + samples$batch))
  expected <- cor(rest(abundance), rest(as.integer(samples$condition))) * 19 / 20
  expect_equal(tidy(tested)$coefficient, c(expected))
  expect_lt(glance(tested)$p_value, 0.02)
  called <- with(tidy(tested), fdr <= 0.05 & coefficient > 0)
  expect_gt(mean(cells$cell_type[called] %in% c("type_1", "type_6")), 0.95)
  expect_equal(augment(tested, cells)$neighborhood_fdr, tidy(tested)$fdr)
  expect_output(print(tested), "Global p")
  expect_plot(autoplot(tested))
})

test_that("p-values are uniform with no effect, though donors have several samples", {
  set.seed(3)
  p <- vapply(1:30, function(seed) {
    cohort <- cell_cohort(seed, 10, 30, abundance = 1, samples_per_donor = 3, donor_sd = 0.7)
    tested <- quick_test(cohort, donor = "donor", min_cells = 5)
    expect_gte(min(tidy(tested)$fdr, na.rm = TRUE), glance(tested)$p_value)
    glance(tested)$p_value
  }, 0)
  expect_lt(abs(mean(p) - 0.5), 0.15)
  expect_lte(sum(p <= 0.05), 4)
})

test_that("permutations keep donors and batches together", {
  set.seed(4)
  model <- list(
    y = c(1, 1, 2, 2, 3, 4, 5, 6), donor = c(1, 1, 2, 2, 3, 4, 5, 5), batch = rep(1:2, each = 4)
  )
  rows <- permute_rows(model$y, model$donor, model$batch, 200)
  drawn <- unique(t(matrix(model$y[rows], ncol = 200)))
  expect_equal(nrow(drawn), 8)
  expect_equal(drawn[, c(1, 3)], drawn[, c(2, 4)])
  expect_equal(unique(drawn[, c(1, 5, 7)] + drawn[, c(3, 6, 8)]), cbind(3, 7, 11))
})

test_that("outcomes may be numbers or missing, and impossible designs are refused", {
  cohort <- cell_cohort()
  cohort$cell_data$age[cohort$cell_data$sample == "D03"] <- NA
  tested <- quietly(test_neighborhoods(cohort, "age", "sample", permutations = 9))
  expect_equal(is.na(tidy(tested)$fdr), cohort$cell_data$sample == "D03")
  expect_refusal(quick_test(cohort, batch = "age"), "D03")
  expect_refusal(quick_test(cohort, batch = "condition"), "does not vary")
  expect_refusal(quick_test(cohort, graph = diag(2)), "sparse")
  expect_refusal(quick_test(cell_cohort(n_donors = 4)), "at least 4 donors")
  expect_refusal(quick_test(cell_cohort(classes = c("a", "b", "c"))), "3 classes")
})
