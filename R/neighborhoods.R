# The neighbour graph, the neighbourhood abundance matrix, and its latent features.

#' @returns `index`: k x queries, counting from 0. Without `queries`, each cell is its own first.
#' @noRd
find_neighbors <- function(reference, k, threads, queries = NULL) {
  engine(rs_neighbors, reference, queries, min(k, nrow(reference)), threads = threads)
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

#' Each fold's latent features, learned from its training cells
#' @param folds Each has `train` and `test` cells, and may have its own `n_latent`.
#' @returns For each fold, a `train` and a `test` matrix of cells x features.
#' @noRd
learn_latent <- function(study, folds, settings) {
  sent <- lapply(folds, function(fold) {
    list(
      training = zero_based(fold$train), held_out = zero_based(fold$test),
      n_latent = fold$n_latent %||% settings$n_latent, seed = draw_seed()
    )
  })
  method <- list(latent = settings$latent, neighbors = settings$neighbors, steps = settings$steps)
  threads <- settings$threads
  in_engine <- function(binding, values, label) {
    engine(binding, study$embedding, values, sent, method, threads = threads, label = label)
  }
  sample <- as.integer(study$sample)
  train <- in_engine(rs_learn_latent, zero_based(sample), "Learning neighbourhoods")
  train <- Map(train, folds, f = function(features, fold) {
    harmonize(features, settings$batches, sample[fold$train])
  })
  Map(list, train = train, test = in_engine(rs_extend_latent, train, "Placing held-out cells"))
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
