# Explanations of cell scores, with each fold's latent features matched to shared ones.

# Latent features of all cells, learned from all donors. No donor-held-out forest sees them.
shared_latent <- function(study, settings) {
  train <- thin_cells(labelled_cells(study), study$sample, settings$max_cells)
  others <- seq_along(study$sample)[-train]
  latent <- learn_latent(study, list(list(train = train, test = others)), settings)[[1]]
  shared <- rbind(latent$train, latent$test)[order(c(train, others)), , drop = FALSE]
  colnames(shared) <- paste0("latent_", seq_len(ncol(shared)))
  shared
}

#' Pair a fold's latent features with the shared ones, most correlated first
#' @returns For each of the fold's features, its `partner` and the size of their `correlation`.
#' @noRd
align_latent <- function(own, shared) {
  unit <- function(x) {
    x <- sweep(x, 2, colMeans(x))
    sweep(x, 2, pmax(sqrt(colSums(x^2)), 1e-300), "/")
  }
  similar <- abs(crossprod(unit(own), unit(shared)))
  # A feature that is left over joins the one that it is most like.
  partner <- max.col(similar, "first")
  open <- similar
  for (turn in seq_len(min(dim(similar)))) {
    pair <- arrayInd(which.max(open), dim(open))
    partner[pair[1]] <- pair[2]
    open[pair[1], ] <- open[, pair[2]] <- -1
  }
  list(partner = partner, correlation = similar[cbind(seq_along(partner), partner)])
}

#' @returns `shap` (cells x terms x classes), the mean over repeats, and the `alignment`.
#' @noRd
pool_shap <- function(folds, shared, study, repeats) {
  k <- ncol(shared)
  names <- colnames(shared)
  variables <- names(study$interactions)
  terms <- c(names, unlist(lapply(variables, function(name) c(name, paste0(names, ":", name)))))
  classes <- levels(study$classes)[explained_classes(study)]
  shap <- array(0, c(nrow(shared), length(terms), length(classes)), list(NULL, terms, classes))
  pairs <- list()
  for (fold in folds) {
    pair <- align_latent(fold$anchors$latent, shared[fold$anchors$cells, , drop = FALSE])
    term <- c(0, pair$partner)[fold$terms$latent + 1] +
      (k + 1) * match(fold$terms$variable, variables, 0)
    for (column in seq_along(term)) {
      shap[fold$cells, term[column], ] <- shap[fold$cells, term[column], ] +
        fold$shap[, column, ] / repeats
    }
    pairs <- c(pairs, list(tibble::as_tibble(pair)))
  }
  shap[is.na(study$sample), , ] <- NA
  pairs <- bind_tables(pairs)
  correlation <- tapply(pairs$correlation, factor(pairs$partner, seq_len(k)), mean)
  alignment <- tibble::tibble(feature = names, correlation = as.vector(correlation))
  list(shap = shap, alignment = alignment)
}
