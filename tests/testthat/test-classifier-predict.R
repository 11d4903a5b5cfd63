cohort <- simulate_cohort(n_donors = 28, n_genes = 400, n_cell_types = 3, n_cells = 120, seed = 3)
pb <- pseudobulk(cohort, "sample", "cell_type")
held_out <- c("D01", "D02", "D27", "D28")
new <- subset(pb, sample %in% held_out)
fit <- withr::with_seed(
  1,
  quick_fit(subset(pb, !sample %in% held_out), features = feature_spec("uq"))
)
expected <- quietly(predict(fit, new))

test_that("a patient gets the same answer alone, in a batch, and from a container", {
  expect_identical(expected$.pred_class, new$samples$condition)
  expect_equal(expected$.pred_control + expected$.pred_disease, rep(1, 4))
  expect_identical(quietly(predict(fit, subset(new, sample == "D27"))), expected[3, ])
  expect_identical(quietly(predict(fit, cohort))[c(1:2, 27:28), ], expected)
  from_matrix <- quietly(predict(fit, cohort$counts, cell_data = cohort$cell_data))
  expect_identical(from_matrix[c(1:2, 27:28), ], expected)
})

test_that("genes and cell types are matched by name, not by position", {
  withr::local_seed(1)
  cells <- cohort$cell_data
  cells$cell_type <- factor(cells$cell_type, c("unused", "type_3", "type_1", "type_2"))
  counts <- rbind(as.matrix(cohort$counts), extra = 1000)[sample(401), ]
  shuffled <- subset(
    pseudobulk(counts, "sample", "cell_type", cell_data = cells),
    sample %in% held_out
  )
  expect_equal(quietly(predict(fit, shuffled)), expected)
})

test_that("probability columns are named by class, whatever the labels", {
  recoded <- subset(pb, !sample %in% held_out)
  recoded$samples$condition <- 1 - (recoded$samples$condition == "disease")
  predicted <- quietly(predict(quick_fit(recoded), new))
  expect_identical(predicted$.pred_1 > 0.5, c(TRUE, TRUE, FALSE, FALSE))
  recoded$samples$condition <- factor(recoded$samples$condition, c(2, 1, 0))
  predicted <- quietly(predict(quick_fit(recoded), new))
  expect_identical(names(predicted)[2:4], c(".pred_class", ".pred_1", ".pred_0"))
  expect_identical(as.character(predicted$.pred_class), c("1", "1", "0", "0"))
})

test_that("an unmeasured gene counts as the training mean, not as zero", {
  top <- tidy(fit)$gene[1]
  lacking <- with_genes(new, new$genes$gene != top)
  expect_message(predicted <- predict(fit, lacking), "matches [0-9.]+% of the model's weight")
  parts <- quietly(explain_samples(fit, new, "gene"))
  without <- rowsum(parts$contribution * (parts$gene != top), parts$sample)[, 1] + parts$baseline[1]
  expect_equal(stats::qlogis(predicted$.pred_disease), unname(without), tolerance = 0.02)
  terms <- tidy(fit)
  expect_equal(
    predicted$.matched,
    rep(1 - weighted.mean(terms$gene == top, abs(terms$estimate)), 4)
  )
})

test_that("too little of the model is an error, and a thin sample a warning", {
  signature <- new$genes$gene %in% tidy(fit)$gene
  expect_refusal(predict(fit, with_genes(new, !signature)), "matches 0% .* 50% is needed")
  expect_refusal(predict(fit, with_genes(new, signature)), "too few genes to be normalised")
  renamed <- new
  renamed$profiles$cell_type <- toupper(renamed$profiles$cell_type)
  expect_refusal(predict(fit, renamed), "lacks the cell type.*TYPE_1")
  new$profiles$n_cells[new$profiles$sample == "D01"] <- 3L
  expect_warning(predicted <- quietly(predict(fit, new)), "D01")
  expect_identical(predicted$.matched[1], 0)
  expect_identical(predicted[-1, ], expected[-1, ])
})

test_that("a copy of a training sample is noticed", {
  copy <- subset(pb, sample == "D05")
  copy$samples$sample <- copy$profiles$sample[] <- "again"
  expect_warning(quietly(predict(fit, copy)), "again = D05")
})

test_that("a saved fit holds no pointer, and a newer format is refused", {
  kinds <- rapply(unclass(fit), typeof, how = "unlist")
  expect_true(all(kinds %in% c("double", "integer", "character", "logical")))
  expect_identical(quietly(predict(unserialize(serialize(fit, NULL)), new)), expected)
  fit$format_version <- fit$format_version + 1L
  expect_refusal(predict(fit, new), "newer cellverdict")
  expect_refusal(tidy(fit), "newer cellverdict")
})
