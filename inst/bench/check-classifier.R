# What the classifier finds, over many simulated cohorts.
# Usage: Rscript check-classifier.R [cohorts] [noise] [focus] [batches] [stability]
library(cellverdict)
options(cellverdict.threads = 1, cli.progress_show_after = Inf)
arguments <- commandArgs(TRUE)
seeds <- seq_len(as.integer(c(arguments, 50)[1]))
wanted <- function(part) length(arguments) < 2 || part %in% arguments

cohort_of <- function(seed, n_genes = 300, ...) {
  cohort <- simulate_cohort(n_genes = n_genes, aggregate = TRUE, seed = seed, ...)
  pb <- pseudobulk(cohort, "sample", "cell_type", donor = "donor", n_cells = "n_cells")
  structure(pb, truth = cohort$truth$genes)
}
quietly <- function(code) suppressWarnings(suppressMessages(code))
fit <- function(pb, ...) quietly(fit_classifier(pb, "condition", ...))
average <- function(run) {
  set.seed(1)
  print(round(Reduce(`+`, lapply(seeds, run)) / length(seeds), 3))
}
by_class <- function(predicted, pb) {
  tapply(predicted$.pred_class == pb$samples$condition, pb$samples$condition, mean)
}

if (wanted("noise")) {
  cat("Share of pure-noise cohorts that get a signature, with defaults\n")
  average(function(seed) {
    found <- function(...) {
      glance(fit(cohort_of(seed, effect = 0, n_cell_types = 3, ...)))$n_genes > 0
    }
    c(
      donors_16 = found(n_donors = 16),
      donors_50 = found(n_donors = 50),
      five_to_one = found(n_donors = c(40, 8))
    )
  })
}

if (wanted("focus")) {
  cat("Signal in 3 of 11 cell types: weight on them, types used, and accuracy on 200 new donors\n")
  models <- list(
    sgl = model_sgl(),
    sgl_0.95 = model_sgl(0.95),
    lasso = model_lasso(),
    forest = model_forest()
  )
  average(function(seed) {
    pb <- cohort_of(
      seed,
      n_donors = 280, n_cell_types = 11, n_cells = 1000, n_signal_types = 3, effect = 0.3
    )
    is_training <- rep(seq_len(140) <= 40, 2)
    future <- subset(pb, !is_training)
    vapply(models, function(model) {
      trained <- fit(
        subset(pb, is_training),
        model = model,
        features = feature_spec("uq"),
        folds = 5
      )
      types <- summary(trained)
      c(
        weight = sum(types$weight[types$cell_type %in% attr(pb, "truth")$cell_type]),
        cell_types = glance(trained)$n_cell_types,
        accuracy = mean(by_class(quietly(predict(trained, future)), future))
      )
    }, double(3))
  })
}

# A new batch moves every gene at random, and the planted ones towards the disease as well.
shift_batch <- function(pb, truth, spread, towards) {
  shift <- stats::setNames(rnorm(nrow(pb$genes), 0, spread), pb$genes$gene)
  shift[truth$gene] <- shift[truth$gene] + towards * truth$log2_fold_change
  pb$counts[] <- rpois(length(pb$counts), pb$counts * 2^shift)
  pb
}

if (wanted("batches")) {
  cat("Trained on 22 + 120 samples of one batch, tested on 44 + 52 of another\n")
  average(function(seed) {
    pb <- cohort_of(seed, n_genes = 1000, n_donors = c(66, 172), effect = 0.7)
    is_training <- c(seq_len(66) <= 22, seq_len(172) <= 120)
    trained <- fit(subset(pb, is_training), features = feature_spec("mr"), folds = 5)
    ordinary <- subset(pb, !is_training)
    shifted <- shift_batch(ordinary, attr(pb, "truth"), 0.3, 1)
    known <- sample(shifted$samples$sample[1:44], 5)
    plain <- quietly(predict(trained, shifted))
    mended <- quietly(predict(trained, shifted, controls = known))
    c(
      plain_controls = by_class(plain, shifted)[[1]],
      recalibrated = mean(by_class(
        mended[!mended$sample %in% known, ],
        subset(shifted, !sample %in% known)
      )),
      flagged = mean(plain$.outlier),
      flagged_after = mean(mended$.outlier),
      flagged_ordinary = mean(quietly(predict(trained, ordinary))$.outlier)
    )
  })
  cat("Share of ordinary new samples that are flagged, by the number of training donors\n")
  average(function(seed) {
    pb <- cohort_of(seed, n_donors = 160, n_cell_types = 3, effect = 1)
    place <- rep(seq_len(80), 2)
    vapply(c("12" = 6, "24" = 12, "60" = 30), function(n) {
      trained <- fit(subset(pb, place <= n), features = feature_spec("uq"), folds = 5)
      mean(quietly(predict(trained, subset(pb, place > 30)))$.outlier)
    }, 0)
  })
}

if (wanted("stability")) {
  cat("Stability selection: false selections beside their bound, and true ones\n")
  average(function(seed) {
    vapply(c(noise = 0, signal = 0.8), function(effect) {
      pb <- cohort_of(seed, n_donors = 60, n_cell_types = 8, n_cells = 600, effect = effect)
      stable <- quietly(select_stable(
        pb,
        "condition",
        subsamples = 50,
        features = feature_spec("cpm", "naive")
      ))
      truth <- attr(pb, "truth")
      genes <- do.call(paste, stable$genes[stable$genes$stable, 1:2]) %in%
        do.call(paste, truth[2:3])
      types <- stable$cell_types$cell_type[stable$cell_types$stable] %in% truth$cell_type
      bounds <- stable$bounds$false_selections
      c(
        false_genes = sum(!genes), gene_bound = bounds[2], true_genes = sum(genes),
        false_types = sum(!types), type_bound = bounds[1], true_types = sum(types)
      )
    }, double(6))
  })
}
