# The nested cross-validation behind cell scores.

# The cells of samples that have an outcome.
labelled_cells <- function(study, cells = seq_along(study$sample)) {
  cells[!is.na(as.integer(study$classes)[study$sample[cells]])]
}

# A fold for each of the cells. Donors with no outcome are dealt in turn, only to be scored.
deal_cells <- function(study, cells, k, by, announce = FALSE) {
  sample <- as.integer(study$sample)[cells]
  if (by == "cell") {
    turn <- order(study$classes[sample], sample.int(length(cells)))
    return(replace(sample, turn, rep_len(seq_len(k), length(cells))))
  }
  donor <- study$samples$donor
  known <- which(!is.na(study$classes) & tabulate(sample, length(donor)) > 0)
  fold <- make_folds(donor[known], study$classes[known], k, announce)[match(donor, donor[known])]
  others <- match(donor[is.na(fold)], unique(donor[is.na(fold)]))
  fold[is.na(fold)] <- others %% max(fold, na.rm = TRUE) + 1
  fold[sample]
}

cell_fold <- function(k, cells, fold) {
  list(train = cells[fold != k], test = cells[fold == k])
}

# Adds the forest's matrices `x` to each fold. Folds over cells all use `settings$shared`.
with_matrices <- function(study, folds, settings) {
  latent <- if (settings$folds_by == "cell") {
    lapply(folds, function(fold) {
      lapply(fold[c("train", "test")], function(rows) settings$shared[rows, , drop = FALSE])
    })
  } else {
    learn_latent(study, folds, settings)
  }
  sample <- as.integer(study$sample)
  Map(folds, latent, f = function(fold, latent) {
    groups <- interaction_groups(study$interactions, unique(sample[fold$train]))
    fold$x <- Map(latent, fold[c("train", "test")], f = function(features, cells) {
      cell_design(features, groups, sample[cells])
    })
    fold$n_latent <- ncol(latent$train)
    fold
  })
}

# The usual settings of a forest, and then others at random, with each leaf size in turn since that
# matters most. `mtry` is a power of the number of features, and `leaf` is a share of the bootstrap
# sample, so trees do not grow with the cells.
forest_candidates <- function(n) {
  grid <- expand.grid(
    mtry = c(0.5, 0.35, 0.75), max_depth = c(8, 4, 16), leaf = c(0.01, 0.05, 0.0025, 0.02, 0.001)
  )
  turn <- replace(c(replicate(5, sample.int(9))), 1:9, c(1, 1 + sample.int(8)))
  grid[order(turn)[seq_len(n)], ]
}

forest_growth <- function(candidate, x, trees) {
  draws <- min(ceiling(nrow(x) / 2), 20000)
  list(
    trees = trees, mtry = max(1, floor(ncol(x)^candidate$mtry)), max_depth = candidate$max_depth,
    min_leaf = max(5, round(candidate$leaf * draws)), draws = draws
  )
}

#' Grows a forest for each of a fold's `candidates`, and applies it to the fold's test cells
#' @returns For each fold and candidate, a `Scored` of core/src/cell_scores.rs.
#' @noRd
score_with_forests <- function(study, folds, trees, shap, threads, label) {
  jobs <- lapply(folds, function(fold) {
    seed <- draw_seed()
    growths <- lapply(seq_len(nrow(fold$candidates)), function(i) {
      c(forest_growth(fold$candidates[i, ], fold$x$train, trees), seed = seed)
    })
    list(
      classes = zero_based(study$classes)[study$sample[fold$train]],
      n_classes = nlevels(study$classes), weights = cell_weights(study, fold$train),
      growths = growths, shap = shap
    )
  })
  x <- as.list(unlist(lapply(folds, `[[`, "x"), recursive = FALSE))
  engine(rs_score_cells, x, jobs, threads = threads, label = label)
}

# Leaves each fold the candidate with the least Brier score in inner folds, which have latent
# features of their own.
tune_forests <- function(study, folds, settings) {
  settings$batches <- NULL
  inner <- lapply(seq_along(folds), function(outer) {
    cells <- thin_cells(folds[[outer]]$train, study$sample, 15000)
    fold <- deal_cells(study, cells, 3, settings$folds_by)
    parts <- lapply(unique(fold), cell_fold, cells, fold)
    parts <- Filter(function(part) has_all_classes(study, part$train), parts)
    lapply(parts, c, folds[[outer]][c("n_latent", "candidates")], outer = outer)
  })
  inner <- with_matrices(study, do.call(c, inner), settings)
  scored <- score_with_forests(study, inner, 30, FALSE, settings$threads, "Tuning forests")
  outer <- vapply(inner, `[[`, 0L, "outer")
  for (at in split(seq_along(inner), outer)) {
    cells <- unlist(lapply(inner[at], `[[`, "test"))
    loss <- do.call(rbind, Map(inner[at], scored[at], f = function(part, forests) {
      classes <- study$classes[study$sample[part$test]]
      do.call(cbind, lapply(forests, function(forest) {
        sample_brier(matrix(forest$probabilities, length(classes)), classes)
      }))
    }))
    scores <- score_settings(loss, cell_weights(study, cells), as.integer(study$sample)[cells])
    best <- choose_setting(scores$score, scores$std_error, "best")
    folds[[outer[at[1]]]]$candidates <- inner[[at[1]]]$candidates[best, ]
  }
  folds
}

has_all_classes <- function(study, cells) {
  all(tabulate(study$classes[study$sample[cells]], nlevels(study$classes)) > 0)
}

score_folds <- function(study, folds, settings) {
  folds <- lapply(folds, function(fold) {
    fold$train <- thin_cells(labelled_cells(study, fold$train), study$sample, settings$max_cells)
    c(fold, list(candidates = forest_candidates(settings$tune)))
  })
  folds <- with_matrices(study, folds, settings)
  if (settings$tune > 1) folds <- tune_forests(study, folds, settings)
  # A fold with no usable inner fold takes the usual settings, which come first.
  folds <- lapply(folds, function(fold) replace(fold, "candidates", list(fold$candidates[1, ])))
  scored <- score_with_forests(
    study, folds, settings$trees, settings$shap, settings$threads, "Scoring cells"
  )
  Map(describe_fold, folds, lapply(scored, `[[`, 1), list(study), list(settings))
}

describe_fold <- function(fold, scored, study, settings) {
  x <- fold$x$train
  result <- list(
    cells = fold$test, base = scored$base,
    probabilities = matrix(scored$probabilities, length(fold$test)),
    forest = c(
      fold[c("repetition", "fold", "n_latent")], forest_growth(fold$candidates, x, settings$trees)
    )
  )
  if (settings$shap) {
    anchors <- evenly(nrow(x), 5000)
    result$anchors <- list(
      cells = fold$train[anchors], latent = x[anchors, seq_len(fold$n_latent), drop = FALSE]
    )
    result$terms <- attr(x, "terms")
    shap <- array(scored$shap, c(dim(fold$x$test), nlevels(study$classes)))
    result$shap <- shap[, , explained_classes(study), drop = FALSE]
  }
  result
}

# Of two classes only the positive one is explained, as the other mirrors it.
explained_classes <- function(study) {
  if (nlevels(study$classes) == 2) 2L else seq_len(nlevels(study$classes))
}

# Every fold of every repeat. As many are scored together as have some 500 MB of matrices.
score_repeats <- function(study, settings) {
  cells <- which(!is.na(study$sample))
  dealt <- lapply(seq_len(settings$repeats), function(repetition) {
    deal_cells(study, cells, settings$folds, settings$folds_by, announce = repetition == 1)
  })
  numbers <- lapply(dealt, function(fold) sort(unique(fold)))
  plan <- cbind(repetition = rep(seq_along(dealt), lengths(numbers)), fold = unlist(numbers))
  groups <- sum(vapply(interaction_groups(study$interactions, TRUE), nlevels, 0L))
  rows <- min(length(cells), settings$max_cells + length(cells) / settings$folds) + 45000
  together <- ceiling(6e7 / rows / (settings$n_latent %||% 10) / (1 + groups))
  batches <- split(seq_len(nrow(plan)), (seq_len(nrow(plan)) - 1) %/% together)
  do.call(c, lapply(unname(batches), function(batch) {
    folds <- lapply(batch, function(i) {
      c(cell_fold(plan[i, "fold"], cells, dealt[[plan[i, "repetition"]]]), as.list(plan[i, ]))
    })
    score_folds(study, folds, settings)
  }))
}
