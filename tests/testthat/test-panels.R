shared <- matrix(c(1, -1, 1, -1), 4, 3)
studies <- log_studies(shared)
panel <- panel_of(studies)

as_counts <- function(data, depth = 1) {
  rates <- 2^data$x * rep(depth, each = nrow(data$x))
  data$x[] <- withr::with_seed(1, rpois(length(rates), rates))
  data
}

test_that("genes planted in all studies are found, unlike those in one or with opposite signs", {
  one <- 3 * diag(3)[rep(1:3, 3), ]
  opposite <- 2 * (1 - 2 * diag(3))[rep(1:3, 3), ]
  logs <- log_studies(rbind(shared, one, opposite))
  for (data in list(logs, as_counts(logs))) {
    for (ranking in c("reproducibility", "meta")) {
      found <- panel_of(data, ranking = ranking)
      expect_setequal(tidy(found)$gene, paste0("g", 1:4))
      expect_setequal(found$ranking$gene[1:4], paste0("g", 1:4))
      expect_equal(tidy(found)$estimate > 0, tidy(found)$gene %in% c("g1", "g3"))
      # Each fold trusts the genes that turn round in the study it holds out, and pays for it.
      expect_lt(max(found$validation$auc), 0.5)
    }
  }
})

test_that("genes that enter the lasso together still give a panel within the limit", {
  twins <- studies
  twins$x[2:4, ] <- rep(twins$x[1, ], each = 3) + 1e-3 * sin(1:270)
  expect_equal(panel_of(twins, max_genes = 1)$validation$n_genes, rep(1, 3))
})

test_that("without signal, held-out studies give chance", {
  panels <- lapply(1:8, function(seed) panel_of(log_studies(0 * shared, seed = seed)))
  scores <- bind_tables(lapply(panels, glance))
  for (name in c("auc", "accuracy", "accuracy_with_controls")) {
    expect_lt(abs(mean(scores[[name]]) - 0.5), 0.06)
  }
  expect_output(print(panels[[1]]), "No candidate replicates")
})

test_that("a held-out study is scored as predict() would, by a panel that never saw it", {
  expect_gt(min(panel$validation$auc), 0.95)
  changed <- studies
  held <- changed$meta$study == "C"
  changed$meta$class[held] <- rev(changed$meta$class[held])
  changed$x[, which(held)[1]] <- rev(changed$x[, which(held)[1]])
  again <- panel_of(changed)
  expect_equal(again$predictions$.pred_sick[held][-1], panel$predictions$.pred_sick[held][-1])

  single <- panel_of(studies, max_genes = 1)
  without <- panel_of(list(x = studies$x[, !held], meta = studies$meta[!held, ]), max_genes = 1)
  expect_equal(predict(without, studies$x[, held])$.pred_sick, single$predictions$.pred_sick[held])
})

test_that("a sample's prediction needs only the assayed genes, and not its batch or its depth", {
  for (data in list(studies, as_counts(studies))) {
    fit <- panel_of(data)
    whole <- predict(fit, data$x)
    expect_named(whole, c("sample", ".pred_class", ".pred_healthy", ".pred_sick"))
    expect_gt(mean(whole$.pred_class == data$meta$class), 0.9)
    assayed <- rev(c(tidy(fit)$gene, fit$reference_genes$gene))
    expect_equal(predict(fit, data$x[assayed, 2])[-1], whole[2, -1])
    sick <- data$meta$class == "sick"
    expect_equal(predict(fit, data$x[assayed, sick]), whole[sick, ])
    deeper <- if (fit$values == "counts") 10 * data$x else data$x + 3
    expect_equal(predict(fit, deeper), whole, tolerance = 0.01)
  }
})

test_that("controls carry a panel to another platform", {
  fit <- panel_of(as_counts(studies))
  qpcr <- studies$x - 30 + 3 * sin(seq_len(200))
  expect_refusal(predict(fit, qpcr), "found in counts")
  predicted <- predict(fit, qpcr, controls = paste0("s", seq(1, 19, 2)))
  expect_gt(mean(predicted$.pred_class == studies$meta$class), 0.9)
  expect_refusal(predict(fit, qpcr, controls = "nobody"), "unknown: \"nobody\"")
})

test_that("what is unmeasured is reported, and never taken for zero", {
  x <- studies$x
  x[1, 1] <- NA
  x[1:3, 2] <- NA
  expect_warning(predicted <- predict(panel, x), "Too little is left to predict \"s2\"")
  expect_equal(is.na(predicted$.pred_class), predicted$sample == "s2")
  expect_refusal(predict(panel, studies$x[-(1:3), ]), "half of the panel's weight")
  expect_refusal(predict(panel, studies$x[1:4, ]), "lacks the panel's reference genes")
  expect_refusal(predict(panel, t(studies$x)), "Genes go in rows")
})

test_that("order, threads and differing gene lists change nothing", {
  shuffled <- list(x = studies$x[200:1, 90:1], meta = studies$meta[c(31:90, 1:30), ])
  expect_equal(tidy(panel_of(shuffled)), tidy(panel), tolerance = 1e-3)
  expect_identical(panel_of(studies, threads = 1), panel)
  renamed <- set_names(studies$meta[90:1, ], c("id", "study", "class"))
  expect_identical(panel_of(list(x = studies$x, meta = renamed)), panel)
  unnamed <- list(x = `colnames<-`(studies$x, NULL), meta = studies$meta)
  expect_identical(panel_of(unnamed), panel)
  pieces <- lapply(split(1:90, studies$meta$study), function(at) studies$x[, at])
  pieces$A <- rbind(pieces$A, private = 1:30 / 3)
  pieces$B <- pieces$B[200:1, ]
  expect_equal(tidy(panel_of(list(x = pieces, meta = studies$meta))), tidy(panel))
})

test_that("in a pseudobulk a member is a gene in a cell type", {
  pb <- small_pseudobulk(n_donors = 60, n_studies = 3, n_signal_types = 1, n_signal_genes = 4)
  pb$profiles$n_cells[pb$profiles$sample == "D01"] <- 1L
  pb$profiles$n_cells[pb$profiles$cell_type == "type_3" & pb$profiles$sample > "D30"] <- 1L
  fit <- quietly(find_panel(pb, "condition", "study"))
  expect_equal(nrow(merge(tidy(fit), attr(pb, "truth")$genes)), nrow(tidy(fit)))
  expect_equal(unique(fit$reference_genes$cell_type), "type_1")
  expect_equal(fit$cell_types$status, c("used", "used", "too few donors in study_1"))
  expect_gt(glance(fit)$auc, 0.95)
  expect_warning(predicted <- predict(fit, pb), "D01")
  expect_equal(predict(fit, subset(pb, sample == "D60")), predicted[60, ])
  expect_plot(autoplot(fit))
  expect_plot(autoplot(fit, "effects"))
  expect_output(print(fit), "\"disease\" \\(positive\\)")
})

test_that("shallow counts work, and a marker of a small class passes the filter", {
  data <- as_counts(studies, depth = 0.02)
  data$x[cbind(1:200, rep_len(1:30, 200))] <- 0
  data$meta$class <- rep(rep(c("healthy", "sick"), c(26, 4)), 3)
  data$x["g9", ] <- 40 * (data$meta$class == "sick")
  fit <- panel_of(data)
  expect_equal(tidy(fit)$gene[1], "g9")
  expect_equal(fit$cell_types$fallback, "positive counts")
  expect_lt(fit$cell_types$genes_kept, 200)
  expect_true(all(is.finite(predict(fit, data$x)$.pred_sick)))
  expect_equal(tidy(panel_of(list(x = studies$x[c(1, 9), ], meta = studies$meta)))$gene, "g1")
})

test_that("the moderated test agrees with limma, and the meta-analysis with its formulas", {
  meta <- meta_analyse(rbind(c(0, 2, 4), c(1, 1, 1)), matrix(1, 2, 3))
  expect_equal(meta, list(effect = c(2, 1), z = c(sqrt(3), sqrt(3)), i_squared = c(0.75, 0)))
  skip_if_not_installed("limma")
  x <- studies$x[, 1:12] * seq(0.5, 2, length.out = 200)
  class <- factor(studies$meta$class[1:12])
  donor <- rep(letters[1:6], each = 2)
  peer <- limma::eBayes(limma::lmFit(x, model.matrix(~ donor + class)))
  units <- new_units(donor_design(describe_comparison(donor, class)), seq_len(nrow(x)))
  ours <- moderated_tests(x, list(units))[[1]]
  expect_equal(ours$p_value, unname(peer$p.value[, "classsick"]), tolerance = 1e-6)
})

test_that("studies that cannot give a panel are refused by name", {
  with_meta <- function(...) panel_of(list(x = studies$x, meta = transform(studies$meta, ...)))
  expect_refusal(with_meta(study = "A"), "at least two studies")
  expect_refusal(
    with_meta(class = replace(class, study == "B", "sick")), "only one class.*B has sick"
  )
  expect_refusal(
    with_meta(class = ifelse(study == "B", paste0("x", class), class)), "differ between studies"
  )
  expect_refusal(
    with_meta(class = ifelse(study == "B", toupper(class), class)), "differ between studies"
  )
  expect_refusal(with_meta(study = replace(study, 1, NA)), "needs a study")
  expect_refusal(suppressWarnings(with_meta(donor = rep(1:45, 2))), "share no donor")
  apart <- studies
  apart$x[1:100, 1:30] <- NA
  apart$x[101:200, 31:60] <- NA
  expect_refusal(panel_of(apart), "no shared genes")
  expect_refusal(panel_of(list(x = 2^studies$x, meta = studies$meta)), "raw counts or log values")
  expect_refusal(panel_of(studies, reference_genes = "ACTB"), "\"ACTB\" is not")
  expect_refusal(find_panel(studies$x, "class", "study"), "needs `sample_data`")
  expect_message(
    find_panel(studies$x[, 1:60], "class", "study", sample_data = studies$meta[1:60, ]),
    "With two studies.*score 0"
  )
})

test_that("markers are innate, reactive, or undetermined without enough untreated samples", {
  data <- log_studies(shared, n = 40, seed = 2)
  data$meta$exposure <- rep(c("none", "none", "heat", "heat"), 30)
  calm <- data$meta$exposure == "none" & data$meta$class == "sick"
  data$x[3:4, calm] <- data$x[3:4, calm] - c(1, -1)
  types <- function(meta) {
    found <- marker_type(panel, data$x, "exposure", "none", sample_data = meta)
    found$type[match(paste0("g", 1:4), found$gene)]
  }
  expect_equal(types(data$meta), rep(c("innate", "reactive"), each = 2))
  few <- transform(data$meta, exposure = replace(exposure, exposure == "none" & 1:120 > 6, NA))
  expect_equal(types(few), rep("undetermined", 4))
  expect_warning(types(transform(data$meta, exposure = "heat")), "No sample is untreated")
})

test_that("the commands find and apply a panel from tables", {
  skip_if_not_installed("data.table")
  withr::local_dir(withr::local_tempdir())
  utils::write.csv(studies$x, "values.csv")
  utils::write.csv(
    cbind(studies$meta, dose = rep(c(0, 0, 5), 30)), "samples.csv", row.names = FALSE
  )
  found <- run_main(
    "find-panel", "--matrix", "values.csv", "--sample-data", "samples.csv", "--outcome", "class",
    "--study", "study", "--reference-genes", 5, "--treatment", "dose", "--control", 0, "--out", "a"
  )
  expect_equal(found$status, 0)
  expect_equal(read_output("a", "panel.tsv")$estimate, tidy(panel)$estimate, tolerance = 1e-3)
  expect_equal(unique(read_output("a", "marker_types.tsv")$type), "innate")
  run_main("predict-panel", "--panel", "a/panel.rds", "--matrix", "values.csv", "--out", "b")
  expect_equal(
    read_output("b", "predictions.tsv")$.pred_sick, predict(panel, studies$x)$.pred_sick,
    tolerance = 1e-3
  )
  expect_equal(run_main("predict-panel", "--panel", "a/panel.rds", "--out", "c")$status, 2)
})

test_that("panels hold in real held-out studies", {
  for (name in c("tumour", "colon_msi")) {
    data <- real_data("studies", paste0(name, ".rds"))
    fit <- panel_of(list(x = data[[1]], meta = transform(data$meta, class = phenotype)))
    expect_lte(max(fit$validation$n_genes), 10)
    expect_gte(glance(fit)$auc, c(tumour = 0.93, colon_msi = 0.97)[[name]])
  }
})
