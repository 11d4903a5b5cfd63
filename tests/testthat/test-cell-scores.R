cohort <- cell_cohort()
cells <- cohort$cell_data
scores <- quick_scores(cohort)

# The AUROC of a score for each expanded cell type against the unchanged ones.
recovery <- function(score, type) {
  vapply(c("type_1", "type_6"), function(expanded) {
    kept <- type == expanded | !type %in% c("type_1", "type_6")
    auc_score(score[kept], type[kept] == expanded)
  }, 0)
}

test_that("scores find a common and a rare expanded population", {
  large <- cell_cohort(n_donors = 30, n_cells = 200)
  for (latent in c("pca", "nmf")) {
    found <- quick_scores(large, latent = latent, shap = FALSE, n_latent = 6)
    expect_gt(min(recovery(tidy(found)$score, large$cell_data$cell_type)), 0.97)
    expect_gt(glance(found)$auc, 0.9)
  }
})

test_that("an effect in one sex is found there alone", {
  mixed <- cell_cohort(n_donors = 40, n_cells = 150, interaction = "specific")
  found <- quick_scores(mixed, interactions = "sex")
  with(augment(found, mixed$cell_data), {
    female <- sex == "female"
    expect_gt(min(recovery(score[female], cell_type[female])), 0.97)
    expect_gt(mean(score[female & cell_type == "type_1"]), 0.1)
    expect_lt(abs(mean(score[!female & cell_type == "type_1"])), 0.05)
  })
  expect_equal(rowSums(found$shap), tidy(found)$score)
  expect_true(all(c("sex", "latent_1:sex") %in% colnames(found$shap)))
})

test_that("a covariate removes what only follows it", {
  confounded <- cell_cohort(n_donors = 40)
  table <- confounded$cell_data
  table$site <- table$condition
  swapped <- table$sample %in% sprintf("D%02d", c(1:5, 36:40))
  table$condition[swapped] <- ifelse(table$site[swapped] == "control", "disease", "control")
  expanded <- function(...) {
    found <- quick_scores(table, embedding = confounded$embedding, shap = FALSE, ...)
    mean(tidy(found)$score[table$cell_type == "type_1"])
  }
  expect_gt(expanded(), 0.05)
  expect_lt(abs(expanded(covariates = "site")), 0.03)
})

test_that("with no effect the AUC is chance, with covariates and unequal cell numbers", {
  auc <- vapply(1:20, function(seed) {
    null <- cell_cohort(seed, 24, abundance = 1, donor_sd = 0.6)
    kept <- null$cell_data$condition == "control" | seq_len(nrow(null$cell_data)) %% 3 == 0
    quick_scores(
      null$cell_data[kept, ],
      embedding = null$embedding[kept, ], covariates = "age", interactions = "sex", shap = FALSE,
      folds = 3, trees = 10, seed = seed
    )$auc
  }, 0)
  expect_lt(abs(mean(auc) - 0.5), 0.08)
})

test_that("nothing of a held-out donor reaches its fold's model", {
  study <- quietly(open_study(open_cells(cohort), scores$settings, NULL))
  study <- c(label_study(study, scores$settings, NULL), list(embedding = cohort$embedding))
  held <- cells$sample %in% c("D01", "D02", "D20")
  settings <- modifyList(scores$settings, list(tune = 3, threads = 2))
  if (is_installed("harmony")) settings$batches <- list(study$samples$sex)
  predicted <- function(study) {
    set.seed(1)
    fold <- score_folds(study, list(list(train = which(!held), test = which(held))), settings)[[1]]
    fold$probabilities[cells$sample[held] == "D01", ]
  }
  changed <- study
  changed$classes[c(1, 2, 20)] <- c("disease", "disease", "control")
  changed$embedding[cells$sample == "D20", ] <- 0
  expect_identical(predicted(changed), predicted(study))
})

test_that("folds over cells learn donors, but the AUC does not", {
  null <- cell_cohort(abundance = 1, donor_sd = 1.5)
  expect_warning(published <- quick_scores(null, folds_by = "cell", tune = 2), "hardly mix")
  expect_gt(auc_score(tidy(published)$score, null$cell_data$condition == "disease"), 0.9)
  expect_identical(published$auc, suppressWarnings(quick_scores(null, tune = 2))$auc)
  expect_equal(rowSums(published$shap), tidy(published)$score)
  expect_output(print(published), "folds over cells")
})

test_that("scores are in input order, add up, and depend on the seed alone", {
  expect_equal(tidy(scores)[1:2], cells[c("cell", "sample")])
  expect_equal(rowSums(scores$shap), tidy(scores)$score, tolerance = 1e-12)
  expect_lt(max(abs(scores$probabilities[, "disease"] - 0.5 - tidy(scores)$score)), 0.02)
  tuned <- quick_scores(cohort, tune = 3, repeats = 2, threads = 1, trees = 5)
  expect_identical(tuned, quick_scores(cohort, tune = 3, repeats = 2, threads = 3, trees = 5))
  expect_equal(rowSums(tuned$shap), tidy(tuned)$score, tolerance = 1e-12)
  expect_identical(tidy(quick_scores(cohort, shap = FALSE)), tidy(scores))
  expect_identical(unserialize(serialize(scores, NULL)), scores)

  shuffled <- withr::with_seed(1, sample.int(nrow(cells)))
  again <- quick_scores(cells[shuffled, ], embedding = cohort$embedding, positive = "control")
  expect_equal(tidy(again)$cell, cells$cell[shuffled])
  expect_lt(cor(tidy(again)$score, tidy(scores)$score[shuffled]), -0.8)
  expect_output(print(again), "Positive: \"control\"")
})

test_that("latent features are paired whatever their order and sign", {
  shared <- withr::with_seed(1, matrix(rnorm(400), 100))
  own <- cbind(-shared[, 3], shared[, c(1, 4, 2)], shared[, 3] + shared[, 1] / 2)
  paired <- align_latent(own, shared)
  expect_equal(paired$partner, c(3, 1, 4, 2, 3))
  expect_gt(scores$alignment$correlation[1], 0.8)
})

test_that("each of several classes has a score", {
  three <- cell_cohort(n_donors = 24, classes = c("well", "mild", "very ill"))
  found <- quick_scores(three)
  table <- tidy(found)
  expect_named(table[-(1:4)], c("score_well", "score_mild", "score_very ill"))
  expect_equal(table$score, as.matrix(table[5:7])[cbind(seq_len(nrow(table)), table$class)])
  expect_equal(rowSums(found$shap), table$score)
  expect_equal(rowSums(found$shap_by_class[, , "mild"]), table$score_mild)
  expect_lt(mean(table$score_well[three$cell_data$cell_type == "type_1"]), -0.05)
  expect_true(all(c("x_class", "x_mild") %in% names(augment(found, three$cell_data, name = "x"))))
  for (type in c("map", "samples", "shap")) expect_plot(autoplot(found, type, class = "mild"))
})

test_that("a donor's samples share a fold, also when they differ in class", {
  paired <- cell_cohort(n_donors = 8, paired = TRUE)
  found <- quick_scores(paired, shap = FALSE)
  expect_equal(unlist(glance(found)[c("n_samples", "n_donors")]), c(n_samples = 16, n_donors = 8))
  expect_gt(found$auc, 0.9)
  study <- c(found[c("samples", "classes")], list(sample = factor(paired$cell_data$sample)))
  fold <- deal_cells(study, seq_along(study$sample), 4, "donor")
  expect_true(all(rowSums(table(paired$cell_data$donor, fold) > 0) == 1))
})

test_that("Harmony removes a batch from the latent features, and scores still work", {
  skip_if_not_installed("harmony")
  set.seed(1)
  batch <- rep(1:2, 300)
  features <- matrix(rnorm(1800), 600) + cbind(8 * rep(c(1, -1), each = 300), batch, 0)
  expect_lt(abs(cor(harmonize(features, list(batch), 1:600)[, 2], batch)), 0.1)
  expect_gt(quick_scores(cell_cohort(n_batches = 2), harmony = "batch", folds = 3)$auc, 0.9)
})

test_that("tiny samples, unknown outcomes and duplicate cells are scored", {
  kept <- cells$sample != "D01" | cumsum(cells$sample == "D01") <= 3
  table <- cells[c(which(kept), rep(500, 80)), ]
  table$condition[table$sample == "D20"] <- NA
  table$sample[10] <- NA
  embedding <- unname(cohort$embedding[table$cell, ])
  found <- quick_scores(table, embedding = embedding, max_cells = 1000)
  expect_equal(which(is.na(tidy(found)$score)), 10)
  expect_equal(glance(found)$n_samples, 18)
  expect_equal(rowSums(found$shap), tidy(found)$score)
  expect_length(unique(utils::tail(tidy(found)$score, 80)), 1)
  expect_equal(found$forests$draws, rep(500, 5))
  for (type in c("map", "cell_types", "samples", "shap")) expect_plot(autoplot(found, type))
  expect_false(anyNA(tidy(quick_scores(cells, embedding = 0 * cohort$embedding, tune = 2))$score))
  expect_false(anyNA(tidy(quick_scores(cell_cohort(n_donors = 6), tune = 2))$score))
})

test_that("bad input is refused", {
  refused <- function(pattern, table = cells, embedding = cohort$embedding, ...) {
    expect_refusal(quick_scores(table, embedding = embedding, ...), pattern)
  }
  expect_refusal(quick_scores(cell_cohort(n_donors = c(2, 9))), "at least 3 donors")
  refused("1 row does: 5", embedding = replace(cohort$embedding, 5, NA))
  refused("transpose", embedding = t(cohort$embedding))
  refused("neither counts nor an embedding", embedding = NULL)
  refused("no embedding \"umap\".*PCA", cohort, "umap")
  refused("D02", transform(cells, age = replace(age, sample == "D02", NA)), interactions = "age")
  refused("constant within a sample", covariates = "cell_type")
  refused("in a group of their own", interactions = "donor")
  refused("identify", transform(cells, site = sample %in% c("D01", "D20")), interactions = "site")
  refused("cannot be told apart", transform(cells, site = condition), covariates = "site")
  refused("Did you mean \"covariates\"", covariate = "age")
  refused("from 2 to 500", neighbors = 1)
})

test_that("scores go into containers by cell name", {
  skip_if_not_installed("SingleCellExperiment")
  skip_if_not_installed("SeuratObject")
  sce <- as_sce(cohort)
  expect_identical(tidy(quick_scores(sce)), tidy(scores))
  expect_equal(augment(scores, sce[, 9:1])$score, tidy(scores)$score[9:1])
  counts <- `rownames<-`(cohort$counts, letters[1:4])
  annotations <- data.frame(cells, row.names = "cell")
  seurat <- SeuratObject::CreateSeuratObject(counts, meta.data = annotations)
  seurat[["pca"]] <- SeuratObject::CreateDimReducObject(cohort$embedding, assay = "RNA")
  expect_identical(tidy(quick_scores(seurat)), tidy(scores))
  expect_equal(unname(augment(scores, seurat, name = "link")$link), tidy(scores)$score)
  expect_refusal(augment(scores, cells[1:5, -1]), "cells that were analysed")
  expect_refusal(augment(scores, cells[rev(seq_len(nrow(cells))), -1]), "another sample")
})

test_that("scores keep the columns used, plots divide by any, and a large map keeps the mean", {
  expect_named(scores$samples, c("sample", "donor", "condition", "sex"), ignore.order = TRUE)
  expect_refusal(autoplot(scores, by = "age"), "named by sample")
  age <- rlang::set_names(seq_len(nrow(scores$samples)), rev(scores$samples$sample))
  expect_identical(sample_values(scores$samples, age), rev(unname(age)))
  for (type in c("map", "cell_types", "samples")) expect_plot(autoplot(scores, type, by = age))
  layout <- as.matrix(expand.grid(x = 1:451, y = 1:451))
  plot <- plot_cell_map(layout, layout[, 1] / 451, "score")
  expect_equal(nrow(plot$data), 151^2)
  expect_equal(plot$data$value, plot$data$x / 451, tolerance = 0.01)
  expect_plot(plot)
  expect_refusal(autoplot(quick_scores(cohort, shap = FALSE), "shap"), "shap = TRUE")
})

test_that("plasmablasts and platelets score towards COVID-19", {
  covid <- real_data("stephenson2021_covid_pcs.rds")
  found <- quick_scores(covid$meta, embedding = covid$embedding, positive = "Covid", shap = FALSE)
  means <- sort(tapply(tidy(found)$score, covid$meta$cell_type, mean), decreasing = TRUE)
  expect_true(all(c("Plasmablast", "Platelets") %in% names(means)[1:4]))
})

test_that("tuning leaves each fold the forest that does best on its own inner folds", {
  study <- quietly(open_study(open_cells(cohort), scores$settings, NULL))
  study <- c(label_study(study, scores$settings, NULL), list(embedding = cohort$embedding))
  # A leaf of all the cells cannot split.
  folds <- lapply(1:3, function(useful) {
    candidates <- data.frame(mtry = 0.5, max_depth = 8, leaf = replace(rep(1, 3), useful, 0.01))
    list(train = seq_along(study$sample), n_latent = 5, candidates = candidates)
  })
  tuned <- withr::with_seed(1, tune_forests(study, folds, c(scores$settings, threads = 2)))
  expect_equal(vapply(tuned, function(fold) fold$candidates$leaf, 0), rep(0.01, 3))
})
