#' Score every cell for its link to an outcome
#'
#' CellPhenoX with donors held out. A cell is described by how abundant each sample is in its
#' neighbourhood, a random forest predicts the outcome from latent features of those abundances,
#' and the cell's score is its predicted probability less the forest's base value. That equals the
#' sum of its SHAP values. It finds cell states that expand or shrink, also inside a cell type.
#'
#' @section Folds:
#' In each fold the graph, the abundances, the latent features, Harmony and the forest are learned
#' from the training donors alone. A held-out cell takes the mean features of its nearest training
#' cells. The forest's settings are chosen by random search in three inner folds, made the same
#' way but without Harmony. The embedding is the one thing that all donors share, so it must have
#' been made without the outcome. Samples with no outcome or too few cells are scored, and never
#' trained on.
#'
#' `folds_by = "cell"` is the published protocol: latent features come from all donors, and folds
#' divide cells. Such scores tell donors apart even when the outcome means nothing, so use them only
#' to compare with published ones. The AUC and `$samples` still come from held-out donors.
#'
#' @section Covariates:
#' A forest that is given age learns the donor from it. So `covariates` are never features: samples
#' are weighted to make them alike in all classes (overlap weights), and the forest gains nothing
#' from cells that only follow a covariate. `interactions` are balanced too, and their groups and
#' the products of those with the latent features are features, so an effect may differ between
#' the groups. A numeric column makes two groups, at its median.
#'
#' @param x A container, file or matrix as for [pseudobulk()], or a data frame with a row for each
#'   cell if `embedding` is a matrix.
#' @param outcome The column with each sample's class. There may be more than two.
#' @param embedding The name of an embedding in `x`, or a cells x dimensions matrix, whose rows
#'   are matched to cells by name where both have names. By default the
#'   PCA in `x` or, failing that, 20 principal components of the 1,000 most variable log-normalised
#'   genes or proteins in `assay`, each weighted by how well it recurs in separate halves of the
#'   donors. Values that are logged or centred already are used as they are. Donors' cells must mix
#'   in the embedding, so prefer an integrated one.
#' @param covariates,interactions Columns, constant within samples, to adjust for and to let
#'   effects depend on; see [covariates].
#' @param latent `"pca"` or `"nmf"` of the abundances.
#' @param harmony Columns of batches, which the harmony package removes from the latent features.
#' @param folds_by `"donor"` or `"cell"`.
#' @param reference The class that scores are negative towards. By default it follows
#'   [one rule][reference-class].
#' @param positive Of two classes, the one that is not the reference.
#' @param cell_type The column of cell types, for plots only. By default one named like `cell_type`.
#' @param n_latent The number of latent features. By default 10 for PCA, and for NMF the rank from 2
#'   to 12 with the best silhouette.
#' @param neighbors The number of neighbours of a cell, counting itself.
#' @param steps The steps of the random walk that defines a neighbourhood. By default it ends when
#'   the median kurtosis over samples falls by less than 3, after 3 to 15 steps.
#' @param folds,repeats The number of folds, and how many times they are dealt. Scores are averaged.
#' @param trees The number of trees in each forest.
#' @param tune How many settings of the forest to try; 1 takes the usual ones.
#' @param shap Whether to divide the scores among the features. The scores do not depend on it.
#' @param min_cells The fewest cells of a sample that is used.
#' @param max_cells The most cells that a fold learns from. The largest samples are thinned at
#'   random to meet it. Every cell is scored.
#' @inheritParams pseudobulk
#' @returns A list of class `cellverdict_scores`, with [methods][cell-scores-methods] and
#'   [plots][autoplot.cellverdict_scores]. Whatever has a row for each cell is in the order of `x`.
#' * `cells`: the table that `tidy()` gives.
#' * `probabilities`: cells x classes, from the forests that held the cell out.
#' * `shap`: cells x features; a row adds up to the cell's score. With more than two classes it is
#'   for the cell's predicted class, and `shap_by_class` is cells x features x classes.
#' * `latent`: latent features learned from all donors, which name the columns of `shap`. Each
#'   fold's own are paired with them by correlation, and `alignment` has the mean `correlation` of
#'   each `feature`. Where that is low, the column mixes different features.
#' * `samples`: the columns of the samples that were used, and those with up to six groups of at
#'   least three donors each. `sample_scores` has their cells' mean score for each class.
#' * `auc`: how well the mean score of a held-out donor tells its class; 0.5 is chance. With more
#'   than two classes, the mean over each class against the rest.
#' * `forests`: for each `repetition` and `fold`, `n_latent` and the forest's `trees`, `mtry`,
#'   `max_depth`, `min_leaf` and bootstrap `draws`.
#' @seealso [score_markers()], [test_neighborhoods()]
#' @examples
#' cohort <- simulate_cohort(16, n_genes = 50, n_cells = 100, abundance = 3, seed = 1)
#' scores <- score_cells(cohort, "condition", "sample", repeats = 1, tune = 1)
#' scores
#' tapply(tidy(scores)$score, cohort$cell_data$cell_type, mean)
#' @export
score_cells <- function(x, outcome, sample, ..., embedding = NULL, donor = NULL, covariates = NULL,
                        interactions = NULL, latent = "pca", harmony = NULL, folds_by = "donor",
                        reference = NULL, positive = NULL, cell_type = NULL, cell_data = NULL,
                        sample_data = NULL, assay = NULL, n_latent = NULL, neighbors = 30,
                        steps = NULL, folds = 5, repeats = 3, trees = 100, tune = 5, shap = TRUE,
                        min_cells = 20, max_cells = 200000,
                        threads = default_threads()) {
  check_no_dots(...)
  check_required(outcome)
  check_required(sample)
  call <- current_env()
  settings <- list(
    outcome = outcome, sample = sample, donor = donor, covariates = covariates,
    interactions = interactions, latent = latent, harmony = harmony, folds_by = folds_by,
    reference = reference, positive = positive, cell_type = cell_type, assay = assay,
    n_latent = n_latent, neighbors = neighbors, steps = steps, folds = folds, repeats = repeats,
    trees = trees, tune = tune, shap = shap, min_cells = min_cells, max_cells = max_cells,
    threads = threads
  )
  check_score_settings(settings, call)
  cells <- open_cell_table(x, cell_data, assay, sample, call, c(donor, cell_type, harmony))
  check_columns(cell_type, cells$columns, allow_null = TRUE)
  study <- open_study(cells, c(settings, list(sample_data = sample_data)), call)
  study <- label_study(
    study, settings, sketch_cells(cells, study$sample, embedding, threads, call), call
  )
  batches <- lapply(set_names(as.character(harmony)), function(column) {
    grouping_column(study, column, !is.na(study$classes), "harmony", call)
  })
  study$embedding <- cell_embedding(cells, embedding, study, threads, call)

  scores <- cross_validate_cells(study, c(settings, list(batches = batches)))
  described <- describe_cells(cells, study, study$embedding, cell_type, call)
  described$cells <- tibble::add_column(described$cells, !!!scores$columns)
  used <- c("sample", "donor", sample, donor, outcome, covariates, interactions, harmony)
  new_result(c(described, scores[names(scores) != "columns"], list(
    samples = shareable_columns(study$samples, used), classes = study$classes,
    settings = settings[names(settings) != "threads"]
  )), "cellverdict_scores")
}

# Scores get passed on, and a sheet may hold names and dates of birth. Beside the columns that were
# `used`, only those stay that put the donors into a few broad groups, which plots can divide by.
shareable_columns <- function(samples, used) {
  is_broad <- vapply(samples, FUN.VALUE = TRUE, function(values) {
    groups <- as_label_factor(values)
    known <- !is.na(groups)
    nlevels(groups) %in% 2:6 && !inherits(values, c("Date", "POSIXt")) &&
      all(colSums(donor_classes(samples$donor[known], groups[known])) >= 3)
  })
  samples[names(samples) %in% used | is_broad]
}

check_score_settings <- function(settings, call) {
  check_choice(settings$latent, c("pca", "nmf"), arg = "latent", call = call)
  check_choice(settings$folds_by, c("donor", "cell"), arg = "folds_by", call = call)
  check_flag(settings$shap, "shap", call)
  ranges <- list(
    n_latent = c(1, 100), steps = c(1, 100), neighbors = c(2, 500), folds = c(2, 1000),
    repeats = c(1, 100), trees = c(1, 10000), tune = c(1, 45), min_cells = c(1, 1e6),
    max_cells = c(1000, 4e6), threads = c(1, 1024)
  )
  for (arg in names(ranges)) {
    optional <- arg %in% c("n_latent", "steps")
    check_count(settings[[arg]], ranges[[arg]][1], ranges[[arg]][2], optional, arg, call)
  }
  if (!is.null(settings$harmony)) check_installed("harmony", version = "1.0.0", call = call)
}

# Adds the samples' `classes` (NA if not to be trained on), `covariates` and `interactions`.
label_study <- function(study, settings, sketch, call) {
  classes <- sample_classes(study, settings$outcome, settings$reference, settings$positive, call)
  study$classes <- without_small_samples(classes, study, settings$min_cells)
  study$samples$donor <- independent_cell_units(study, study$classes, sketch, call)
  used <- !is.na(study$classes)
  check_enough_donors(study$samples$donor[used], study$classes[used], 3, call)
  check_abundance_size(sum(used), min(sum(study$n_cells[used]), settings$max_cells), call)
  for (arg in c("covariates", "interactions")) {
    study[[arg]] <- covariate_table(study, settings[[arg]], TRUE, call, arg)
  }
  for (name in names(study$interactions)) {
    check_known(study$interactions[[name]], name, study$samples$sample, used, call)
  }
  check_interactions(study, call)
  check_overlap(study, call)
  check_covariates_overlap(study$covariates, study$classes, call)
  study
}

cross_validate_cells <- function(study, settings) {
  by_cell <- settings$folds_by == "cell"
  by_donor <- replace(settings, c("folds_by", "shap"), list("donor", settings$shap && !by_cell))
  folds <- score_repeats(study, by_donor)
  pooled <- pool_scores(folds, study, settings$repeats)
  performance <- donor_performance(pooled$scores, study)
  shared <- if (by_cell) settings$shared <- shared_latent(study, settings)
  if (by_cell) {
    folds <- score_repeats(study, settings)
    pooled <- pool_scores(folds, study, settings$repeats)
  }
  predicted <- max.col(pooled$probabilities, "first")
  forests <- lapply(folds, function(fold) list2DF(fold$forest))
  result <- c(performance, list(
    columns = score_columns(pooled$scores, predicted), probabilities = pooled$probabilities,
    forests = bind_tables(forests)
  ))
  if (!settings$shap) {
    return(result)
  }
  shared <- shared %||% shared_latent(study, replace(settings, "batches", list(NULL)))
  explained <- pool_shap(folds, shared, study, settings$repeats)
  c(result, shap_fields(explained$shap, predicted), list(latent = shared), explained["alignment"])
}

pool_scores <- function(folds, study, repeats) {
  classes <- levels(study$classes)
  probabilities <- matrix(0, length(study$sample), length(classes), dimnames = list(NULL, classes))
  probabilities[is.na(study$sample), ] <- NA
  base <- probabilities
  for (fold in folds) {
    probabilities[fold$cells, ] <- probabilities[fold$cells, ] + fold$probabilities / repeats
    base[fold$cells, ] <- base[fold$cells, ] + rep(fold$base, each = length(fold$cells)) / repeats
  }
  list(probabilities = probabilities, scores = probabilities - base)
}

score_columns <- function(scores, predicted) {
  classes <- colnames(scores)
  if (length(classes) == 2) {
    return(list(score = scores[, 2]))
  }
  own <- scores[cbind(seq_along(predicted), predicted)]
  each <- set_names(as.data.frame(scores), paste0("score_", classes))
  c(list(score = own, class = new_factor(predicted, classes)), each)
}

shap_fields <- function(by_class, predicted) {
  shap <- array(by_class[, , 1], dim(by_class)[1:2], dimnames(by_class)[1:2])
  if (dim(by_class)[3] == 1) {
    return(list(shap = shap))
  }
  for (class in seq_len(dim(by_class)[3])) {
    shap[which(predicted == class), ] <- by_class[which(predicted == class), , class]
  }
  list(shap = shap, shap_by_class = by_class)
}

# A donor counts once for each class that it gave samples of.
donor_performance <- function(scores, study) {
  placed <- !is.na(study$sample)
  means <- group_means(scores[placed, , drop = FALSE], as.integer(study$sample)[placed])
  rownames(means) <- study$samples$sample
  used <- which(!is.na(study$classes))
  unit <- donor_units(study$samples$donor[used], study$classes[used])
  donor_means <- group_means(means[used, , drop = FALSE], unit)
  list(sample_scores = means, auc = class_auc(donor_means, study$classes[used][!duplicated(unit)]))
}
