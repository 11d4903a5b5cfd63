# Tunes several models by cross-validation on shared folds and features, then refits each.

#' Lay out the runs of all models, each distinct one once
#'
#' A model's `uses` may be "covariates" or "composition", which makes it a baseline.
#' @returns `recipes` for Rust, and `runs`: for each model, where its runs are among them.
#' @noRd
plan_runs <- function(cohort, models) {
  spec <- cohort$features
  types <- length(cohort$profiles$cell_types)
  most_features <- types * (min(spec$n_genes, nrow(cohort$profiles$genes)) + spec$composition) +
    sum(pmax(lengths(lapply(cohort$covariates, levels)), 1))
  recipes <- list()
  place <- function(normalization, composition, run) {
    key <- paste(normalization %||% "none", composition)
    recipe <- recipes[[key]] %||% list(normalization = normalization, composition = composition)
    recipe$models <- unique(c(recipe$models, list(run)))
    recipes[[key]] <<- recipe
    list(
      recipe = match(key, names(recipes)),
      model = Position(function(x) identical(x, run), recipe$models)
    )
  }
  runs <- lapply(models, function(model) {
    expression <- uses_expression(model, spec)
    composition <- spec$composition && !identical(model$uses, "covariates")
    by_normalization <- lapply(if (expression) spec$normalization else list(NULL), function(each) {
      lapply(
        model_runs(model, most_features),
        place,
        normalization = each,
        composition = composition
      )
    })
    unlist(by_normalization, recursive = FALSE)
  })
  list(recipes = unname(recipes), runs = runs)
}

#' @param rows The samples to train on, and `fold` the fold of each.
#' @param tuning The `metric` and the `rule`.
#' @returns For each model, the fields of its fit that tuning settles.
#' @noRd
tune_models <- function(cohort, rows, fold, models, tuning, threads, label, call) {
  plan <- plan_runs(cohort, models)
  splits <- lapply(split(rows, fold), function(held_out) {
    list(training = setdiff(rows, held_out), held_out = held_out)
  })
  results <- train_splits(cohort, splits, plan$recipes, FALSE, threads, label, call)
  scored_rows <- unlist(split(rows, fold), use.names = FALSE)
  held_out <- function(run) {
    links <- lapply(results, function(fold) fold[[run$recipe]]$links[[run$model]])
    stack_links(links, tabulate(fold), nlevels(cohort$classes))
  }
  grids <- Map(models, plan$runs, f = function(model, runs) {
    scores <- lapply(runs, function(run) {
      score_links(held_out(run), cohort, scored_rows, tuning$metric)
    })
    grid <- bind_tables(scores)
    grid$run <- rep(seq_along(runs), vapply(scores, nrow, 0L))
    is_noise <- needs_evidence(model, cohort$features, tuning) &&
      !beats_empty_model(grid, cohort, rows)
    grid$chosen <- seq_len(nrow(grid)) == if (is_noise) 1 else choose_setting(grid, tuning)
    grid
  })
  chosen <- Map(plan$runs, grids, f = function(runs, grid) runs[[grid$run[grid$chosen]]])

  final <- narrow_recipes(plan$recipes, chosen)
  whole <- list(list(training = rows, held_out = integer()))
  refitted <- train_splits(cohort, whole, final, TRUE, threads, NULL, call)[[1]]
  Map(models, plan$runs, grids, chosen, f = function(model, runs, grid, run) {
    step <- grid$step[grid$chosen]
    in_order <- match(rows, scored_rows)
    fields <- c(
      fitted_fields(
        cohort,
        rows,
        model,
        plan$recipes[[run$recipe]],
        refitted[[run$recipe]],
        run,
        step
      ),
      list(
        tuning = describe_grid(grid, runs, plan$recipes, refitted, cohort),
        held_out = list(
          link = held_out(run)[, in_order, step],
          distance = unlist(lapply(results, function(fold) fold[[run$recipe]]$distances))[in_order]
        )
      )
    )
    new_result(fields, "cellverdict_fit")
  })
}

# Classes x samples x settings, from the flat links of each fold.
stack_links <- function(links, sizes, n_classes) {
  stacked <- do.call(rbind, Map(matrix, links, nrow = sizes * n_classes))
  array(stacked, c(n_classes, sum(sizes), ncol(stacked)))
}

# A row for each setting. Standard errors treat donors as the replicates.
score_links <- function(links, cohort, rows, metric) {
  steps <- dim(links)[3]
  probabilities <- t(softmax(matrix(links, dim(links)[1])))
  truth <- rep(as.integer(cohort$classes[rows]), steps)
  loss <- matrix(sample_log_loss(probabilities, truth), ncol = steps)
  weights <- scoring_weights(cohort, rows)
  mean_and_error <- function(values) {
    mean <- colSums(weights * values)
    deviations <- weights * (values - rep(mean, each = length(rows)))
    by_donor <- rowsum(deviations, cohort$samples$donor[rows], reorder = FALSE)
    list(mean, sqrt(colSums(by_donor^2) * nrow(by_donor) / (nrow(by_donor) - 1)))
  }
  correct <- function() matrix(predicted_class(probabilities) == truth, ncol = steps)
  log_loss <- mean_and_error(loss)
  columns <- c(
    list(seq_len(steps)),
    if (metric == "log_loss") log_loss else mean_and_error(correct()),
    log_loss
  )
  tibble::new_tibble(set_names(
    columns,
    c("step", "score", "std_error", "log_loss", "log_loss_error")
  ))
}

# Some of 360 settings beat the empty model by a standard error on over a third of pure-noise
# cohorts. This ratio of held-out likelihoods brings that under a tenth.
least_likelihood_ratio <- 200

# That ratio guards a search through genes. On a few proportions it would hide real differences,
# and weaken the baselines.
needs_evidence <- function(model, spec, tuning) {
  tuning$rule == "one_se" && model$kind == "sgl" && is.null(model$lambda) &&
    uses_expression(model, spec)
}

uses_expression <- function(model, spec) {
  is.null(model$uses) && spec$n_genes > 0
}

# The grid's first setting is the empty model.
beats_empty_model <- function(grid, cohort, rows) {
  units <- row_keys(list(cohort$samples$donor[rows], cohort$classes[rows]))
  independent <- 1 / sum(rowsum(scoring_weights(cohort, rows), units)^2)
  best <- which.min(grid$log_loss)
  # A handful of donors cannot reach that ratio, however well they are predicted.
  needed <- min(log(least_likelihood_ratio) / independent, 4 * grid$log_loss_error[best])
  grid$log_loss[1] - grid$log_loss[best] > needed
}

# Ties go to the largest lambda, then to the least log loss.
choose_setting <- function(grid, tuning) {
  cost <- round(if (tuning$metric == "accuracy") -grid$score else grid$score, 12)
  best <- order(cost, grid$step, grid$log_loss)[1]
  if (tuning$rule == "best") {
    return(best)
  }
  which(grid$run == grid$run[best] & cost <= cost[best] + grid$std_error[best])[1]
}

# Runs that were not chosen give only their largest lambda, for the table of the grid.
narrow_recipes <- function(recipes, chosen) {
  for (i in seq_along(recipes)) {
    wanted <- unlist(lapply(chosen, function(run) run$model[run$recipe == i]))
    for (at in setdiff(seq_along(recipes[[i]]$models), wanted)) {
      run <- recipes[[i]]$models[[at]]
      if (is.null(run$sgl)) run$forest$trees <- 0 else run$sgl$lambda <- list(values = double())
      recipes[[i]]$models[[at]] <- run
    }
  }
  recipes
}

describe_grid <- function(grid, runs, recipes, refitted, cohort) {
  settings <- bind_tables(lapply(runs, function(run) {
    recipe <- recipes[[run$recipe]]
    model <- recipe$models[[run$model]]
    fitted <- refitted[[run$recipe]]$learned$models[[run$model]]
    columns <- if (is.null(model$sgl)) {
      p <- fitted$trees$n_features
      list(mtry = if (model$forest$mtry == 0) floor(sqrt(p)) else min(model$forest$mtry, p))
    } else {
      lambda <- model$sgl$lambda$values %||% (model$sgl$lambda$fractions * fitted$lambda_max)
      list(alpha = rep(model$sgl$alpha, length(lambda)), lambda = lambda)
    }
    normalization <- rep(recipe$normalization %||% NA_character_, length(columns[[1]]))
    tibble::new_tibble(c(list(normalization = normalization), columns))
  }))
  tibble::new_tibble(c(settings, grid[c("score", "std_error", "chosen")]))
}

fitted_fields <- function(cohort, rows, model, recipe, trained, run, step) {
  extras <- learn_extras(cohort, rows)
  spec <- cohort$features
  spec$composition <- recipe$composition
  features <- new_features(trained$learned$frozen, cohort$profiles, rows, spec)
  if (recipe$composition) features <- with_composition(features, extras$composition)
  fitted <- trained$learned$models[[run$model]]
  seen <- levels(cohort$batches)[seq_len(max(0, as.integer(cohort$batches[rows])))]
  list(
    model = model,
    classes = levels(cohort$classes),
    features = features,
    covariates = extras$covariates,
    batch = if (!is.null(cohort$batches)) {
      list(column = cohort$batch_column, levels = seen, shift = trained$learned$shift)
    },
    path = if (model$kind == "sgl") c(fitted, list(chosen = step)),
    forest = if (model$kind == "forest") fitted
  )
}
