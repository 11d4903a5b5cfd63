# The neighbour graph, the neighbourhood abundance matrix, and its latent features.

#' @returns `index`: k x queries, counting from 0. Without `queries`, each cell is its own first.
#' @noRd
find_neighbors <- function(reference, k, threads, queries = NULL) {
  engine(rs_neighbors, reference, queries, min(k, nrow(reference)), threads = threads)
}

# Each cell points to its neighbours and itself, with weight 1.
directed_graph <- function(embedding, k, threads) {
  index <- find_neighbors(embedding, k, threads)
  list(pointers = nrow(index) * 0:ncol(index), neighbors = index)
}

# With UMAP's symmetric weights.
fuzzy_graph <- function(embedding, k, threads) {
  engine(rs_fuzzy_graph, embedding, min(k, nrow(embedding)), threads = threads)
}

matrix_graph <- function(adjacency) {
  rows <- Matrix::t(as_csc(adjacency))
  list(pointers = rows@p, neighbors = rows@i, weights = rows@x)
}

#' @param sample A code for each cell. The samples are those that occur, in the order of the codes.
#' @returns `values`, of samples x cells, and the number of `steps`.
#' @noRd
neighborhood_abundance <- function(graph, sample, threads, steps = NULL, self_weight = 1) {
  present <- sort(unique(sample))
  walk <- list(n_samples = length(present), self_weight = self_weight, steps = steps)
  engine(rs_abundance, graph, zero_based(match(sample, present)), walk, threads = threads)
}

# Cells x features.
latent_features <- function(abundance, settings) {
  threads <- settings$threads
  if (settings$latent == "pca") {
    k <- min(settings$n_latent %||% 10, nrow(abundance) - 1)
    axes <- engine(rs_principal_axes, abundance, k, TRUE, NULL, threads = threads)
    return(engine(rs_project_columns, abundance, axes, TRUE, NULL, threads = threads))
  }
  rank <- settings$n_latent %||% engine(
    rs_nmf_rank, abundance[, evenly(ncol(abundance), 1000), drop = FALSE],
    min(12, nrow(abundance)), draw_seed(),
    threads = threads
  )
  factors <- engine(rs_nmf, abundance, min(rank, nrow(abundance)), draw_seed(), threads = threads)
  # Abundances are near 1 / cells, so this brings the factors near 1.
  factors * ncol(abundance)
}

#' Latent features that are learned from the cells `train` alone
#' @returns `train`, and `test`: for each of those cells, the mean over its nearest training cells.
#' @noRd
learn_latent <- function(study, train, test, settings) {
  threads <- settings$threads
  reference <- study$embedding[train, , drop = FALSE]
  sample <- as.integer(study$sample)[train]
  graph <- directed_graph(reference, settings$neighbors, threads)
  abundance <- neighborhood_abundance(graph, sample, threads, settings$steps)
  features <- latent_features(abundance$values, settings)
  if (length(settings$batches) > 0) features <- harmonize(features, settings$batches, sample)
  queries <- study$embedding[test, , drop = FALSE]
  index <- find_neighbors(reference, settings$neighbors, threads, queries)
  list(train = features, test = engine(rs_neighbor_means, features, index, threads = threads))
}

harmonize <- function(features, batches, sample) {
  batches <- lapply(batches, function(batch) as_label_factor(batch[sample]))
  batches <- batches[vapply(batches, nlevels, 0L) > 1]
  if (length(batches) == 0 || ncol(features) < 2) {
    return(features)
  }
  batches <- as.data.frame(set_names(batches, paste0("batch", seq_along(batches))))
  # Its k-means start warns when it runs out of rounds, which Harmony's own rounds make up for.
  suppressWarnings(harmony::RunHarmony(
    features, batches, names(batches),
    nclust = min(max(round(nrow(features) / 30), 2), 100), verbose = FALSE
  ))
}

check_abundance_size <- function(samples, cells, call) {
  gigabytes <- 8e-9 * samples * cells
  most <- getOption("cellverdict.max_gb", 8)
  if (samples > 3000 || gigabytes > most) {
    abort_input(c(
      "The abundances of {samples} samples around {big_number(cells)} cells would take
       {signif(gigabytes, 2)} GB.",
      x = "The limits are 3,000 samples and {most} GB (the option {.code cellverdict.max_gb}).",
      i = "Check that {.arg sample} names samples, not cells, or use fewer cells."
    ), call = call)
  }
}
