# The two jobs whose work grows faster than their input, where that shows most.
source(file.path(bench_folder, "scaling.R"), local = TRUE)

scale_up("samples, 3 x 4,000", c(25, 246, 2460), quote({
  cohort <- simulate_cohort(
    n, n_genes = 4000, n_cell_types = 3, n_cells = 2000, effect = 0.35, aggregate = TRUE
  )
  pb <- pseudobulk(cohort, "sample", "cell_type", n_cells = "n_cells")
}), alist(
  "fit_classifier(), forest, weak signal" = fit_classifier(pb, "condition", model = model_forest())
))

# Ten dimensions part the cell types, and twenty more are noise.
scale_up("cells", c(1e4, 1e5, 1e6), quote({
  cohort <- simulate_cohort(40, n_genes = 10, n_cell_types = 9, n_cells = n / 40, depth = 20)
  noise <- matrix(rnorm(ncol(cohort$counts) * 20), ncol = 20)
  flat <- cbind(cohort$embedding, noise)
  falling <- cbind(cohort$embedding, noise * rep(0.93^(1:20), each = nrow(noise)))
}), alist(
  "test_neighborhoods(), falling variances" =
    test_neighborhoods(cohort, "condition", "sample", embedding = falling),
  "test_neighborhoods(), equal variances" =
    test_neighborhoods(cohort, "condition", "sample", embedding = flat)
))
