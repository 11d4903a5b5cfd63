# From a ranking to the smallest panel. All that is learned comes from the training studies.

panel_folds <- 10

#' @param studies The training studies, as codes.
#' @returns The `ranking`; the `references`; the `candidates` with their frozen scaling; the `path`
#'   with a model of each size; the `chosen` one; and what each fold of its tuning `selected`.
#' @noRd
learn_panel <- function(profiles, cohort, evidence, settings, call) {
  evidence <- subset_evidence(evidence, sort(unique(as.integer(cohort$study))), call)
  ranking <- rank_features(evidence, settings$ranking)
  references <- choose_references(evidence, ranking, settings$reference_genes, call)
  top <- utils::head(ranking[!ranking$at %in% references$at, ], settings$candidates)
  replication <- check_replication(evidence, top)
  allowed <- if (any(replication$replicated)) replication$replicated else !replication$contradicted
  candidates <- top[allowed | !any(allowed) | !settings$replicated, ]

  rows <- which(!is.na(cohort$study))
  # In a fixed order, so that the order of the input is no matter.
  rows <- rows[order(enc2utf8(cohort$donor[rows]), cohort$class[rows], method = "radix")]
  training <- lapply(cohort, `[`, rows)
  profiles$layout <- profiles$layout[rows, , drop = FALSE]
  weights <- donor_weights(training$donor, training$class, equal = training[c("study", "class")])
  references$level <- weighted_means(log_values(profiles, references), weights)
  scaled <- scale_by_study(relative_values(profiles, candidates, references), training, weights)
  candidates[names(scaled$frozen)] <- scaled$frozen
  selection <- select_size(scaled$x, training, weights, settings, call)
  margins <- log_odds(selection$chosen, scaled$x) * c(1, -1)[training$class]
  c(
    list(control_scores = unname(lapply(split(margins, training$class), control_scores))),
    list(ranking = ranking, top = top, replicated = replication$replicated),
    list(references = references, candidates = candidates),
    selection
  )
}

weighted_means <- function(x, weights) {
  colSums(x * weights, na.rm = TRUE) / colSums((!is.na(x)) * weights)
}

#' z-scores within each study, about the midpoint of its classes; unknown values get 0
#' @returns Them, `x`, and what is `frozen` for new samples: the studies' mean `center` and `scale`,
#'   and the mean z-score of a `control`.
#' @noRd
scale_by_study <- function(x, cohort, weights) {
  studies <- split(seq_len(nrow(x)), cohort$study, drop = TRUE)
  center <- scale <- 0
  for (rows in studies) {
    own <- x[rows, , drop = FALSE]
    own_center <- weighted_means(own, weights[rows])
    own_scale <- pmax(sqrt(weighted_means(standardize(own, own_center, 1)^2, weights[rows])), 1e-3)
    x[rows, ] <- standardize(own, own_center, own_scale)
    center <- center + own_center / length(studies)
    scale <- scale + own_scale / length(studies)
  }
  control <- weighted_means(x, weights * (as.integer(cohort$class) == 1))
  list(
    x = replace(x, is.na(x), 0), frozen = list(center = center, scale = scale, control = control)
  )
}

# The log odds of the second class, as `estimate` of the `features` and an `intercept`.
log_odds_model <- function(solution) {
  coefficients <- matrix(solution$coefficients, 2)
  list(
    features = solution$features, estimate = coefficients[2, ] - coefficients[1, ],
    intercept = diff(solution$intercept)
  )
}

# Genes can enter the lasso together, so that no model on its path is as small as `size`.
strongest_terms <- function(model, size) {
  kept <- utils::head(order(-abs(model$estimate)), size)
  list(
    features = model$features[kept], estimate = model$estimate[kept], intercept = model$intercept
  )
}

log_odds <- function(model, z) {
  z <- z[, model$features, drop = FALSE]
  drop(replace(z, is.na(z), 0) %*% model$estimate) + model$intercept
}

#' The smallest lasso model whose cross-validated loss is within one standard error of the best
#'
#' The candidates were ranked on these samples, so that loss is optimistic. It only compares sizes,
#' and is never reported.
#' @noRd
select_size <- function(x, cohort, weights, settings, call) {
  fold <- make_folds(cohort$donor, cohort$class, panel_folds, announce = FALSE)
  lambda <- list(fractions = log_spaced(1, 0.01, 100))
  jobs <- lapply(0:max(fold), function(k) {
    list(sample_weights = weights * (fold != k) / sum(weights[fold != k]), lambda = lambda)
  })
  paths <- sgl_paths(
    x, cohort$class, jobs, 1, seq_len(ncol(x)), rep(1, ncol(x)),
    standardize = FALSE, threads = settings$threads, call = call
  )
  paths <- lapply(paths, `[[`, "solutions")
  size <- lengths(lapply(paths[[1]], `[[`, "features"))
  first <- paths[[1]][[which.max(size > 0)]]
  if (length(first$features) > settings$max_genes) {
    # More genes than are allowed enter at once, so the weakest of them and all others are barred.
    x[, -strongest_terms(log_odds_model(first), settings$max_genes)$features] <- 0
    return(select_size(x, cohort, weights, settings, call))
  }
  # Each size is stood for by its least shrunken model, before the path first outgrows the limit.
  steps <- which(cummax(size) <= settings$max_genes)
  steps <- steps[!duplicated(size[steps], fromLast = TRUE)]
  steps <- steps[order(size[steps])]
  if (length(steps) > 1) steps <- steps[size[steps] > 0]
  models <- lapply(paths, function(path) lapply(path[steps], log_odds_model))
  loss <- held_out_rows(fold, function(k) {
    held <- fold == k
    vapply(models[[k + 1]], FUN.VALUE = double(sum(held)), function(model) {
      link <- log_odds(model, x[held, , drop = FALSE])
      sample_log_loss(two_class_probabilities(link), cohort$class[held])
    })
  })
  scores <- score_settings(loss, weights, cohort$donor)
  chosen <- choose_setting(scores$score, scores$std_error, "one_se")
  final <- paths[[1]][[steps[chosen]]]
  warn_uncertified(final$lambda, final$kkt)
  list(
    path = models[[1]], chosen = models[[1]][[chosen]],
    selected = lapply(models[-1], function(path) path[[chosen]]$features)
  )
}

# Scores one study with a panel that was learned without it.
validate_panel <- function(learned, profiles, cohort, rows, max_genes) {
  profiles$layout <- profiles$layout[rows, , drop = FALSE]
  candidates <- learned$candidates
  z <- standardize(
    relative_values(profiles, candidates, learned$references), candidates$center, candidates$scale
  )
  positive <- as.integer(cohort$class[rows]) == 2
  link <- log_odds(learned$chosen, z)
  right <- is_positive_call(link) == positive
  donor <- cohort$donor[rows]
  # No donor is among the controls on which it is centred, so a fold's only control stays as it is.
  centered <- unsplit(lapply(split(seq_along(rows), donor), function(own) {
    controls <- z[setdiff(which(!positive), own), , drop = FALSE]
    centered <- recalibrate_panel(
      z[own, , drop = FALSE], controls, learned$chosen, candidates$control, learned$control_scores
    )
    log_odds(learned$chosen, centered)
  }), donor)
  sizes <- lengths(lapply(learned$path, `[[`, "features"))
  aucs <- vapply(seq_len(max_genes), FUN.VALUE = 0, function(size) {
    model <- strongest_terms(learned$path[[max(findInterval(size, sizes), 1)]], size)
    auc_score(log_odds(model, z), positive)
  })
  list(
    link = link,
    curve = tibble::tibble(size = seq_len(max_genes), auc = aucs),
    scores = tibble::tibble(
      n = length(rows), n_genes = length(learned$chosen$features), accuracy = mean(right),
      sensitivity = mean(right[positive]), specificity = mean(right[!positive]),
      auc = auc_score(link, positive), scaling = "frozen",
      accuracy_with_controls = mean(is_positive_call(centered) == positive)
    )
  )
}

two_class_probabilities <- function(link) {
  cbind(stats::plogis(-link), stats::plogis(link))
}

is_positive_call <- function(link) {
  predicted_class(two_class_probabilities(link)) == 2
}
