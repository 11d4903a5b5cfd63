# Which cells and genes the forests of `rank_cell_types()` get, and how their votes are scored.
#
# A draw is the `cells` that it needs, and `trials`: the `train` and `test` positions among those
# and a `gene_seed`. It uses labels alone, so that only those cells need to be read.

# About so many cells of each class are kept for all trials, and scored in each subsample.
pooled_cells <- 1000
scored_cells <- 200

# `size` random cells of each class, as evenly spread over the units as their cells allow.
draw_evenly <- function(cells, class, unit, size) {
  cells <- take_turns(cells, unit)
  cells[turn_within(as.integer(class[cells])) <= size]
}

draw_by_cell <- function(members, labels, plan) {
  by_class <- split(members, labels$class[members])
  picks <- replicate(plan$n_subsamples, simplify = FALSE, {
    unlist(lapply(by_class, function(x) x[sample.int(length(x), plan$subsample_size)]))
  })
  cells <- sort(unique(unlist(picks, use.names = FALSE)))
  fold <- rep(rep_len(seq_len(plan$folds), plan$subsample_size), length(by_class))
  trials <- Map(picks, draw_seed(length(picks)), f = function(pick, seed) {
    at <- match(pick, cells)
    lapply(seq_len(plan$folds), function(k) {
      list(train = at[fold != k], test = at[fold == k], gene_seed = seed)
    })
  })
  list(cells = cells, trials = do.call(c, trials))
}

draw_by_donor <- function(members, labels, plan) {
  class <- labels$class[members]
  unit <- donor_units(labels$donor[members], class)
  size <- max(pooled_cells, 2 * plan$subsample_size, 3 * max(unit))
  pool <- sort(draw_evenly(seq_along(members), class, unit, size))
  class <- class[pool]
  unit <- unit[pool]
  first <- match(seq_len(max(unit)), unit)
  donor <- labels$donor[members[pool[first]]]
  trials <- replicate(plan$n_subsamples, simplify = FALSE, {
    fold <- make_folds(donor, class[first], plan$folds, announce = FALSE)[unit]
    scored <- draw_evenly(seq_along(pool), class, unit, max(scored_cells, length(first)))
    lapply(seq_len(max(fold)), function(k) {
      train <- which(fold != k)
      size <- min(plan$subsample_size, tabulate(class[train], nlevels(class)))
      list(
        train = draw_evenly(train, class, unit, size), test = scored[fold[scored] == k],
        gene_seed = 0
      )
    })
  })
  list(cells = members[pool], trials = do.call(c, trials))
}

#' Read the cells that were drawn, in one pass
#' @param drawn The cells of each type.
#' @param profiled Each cell's type if genes' moments over all cells are wanted, or else `NULL`.
#' @returns For each type, sparse `counts` and those moments, `mean` and `sd`.
#' @noRd
gather_drawn <- function(parts, drawn, profiled, n, fractional, threads, call) {
  united <- unite_genes(lapply(parts, `[[`, "genes"), call)
  shared <- Reduce(intersect, united$rows)
  shape <- c(length(shared), length(drawn))
  places <- zero_based(match(seq_len(n), unlist(drawn, use.names = FALSE)))
  types <- zero_based(profiled %||% rep(NA, n))
  sums <- squares <- 0
  pieces <- list()
  for (i in seq_along(parts)) {
    rows <- zero_based(replace(match(united$rows[[i]], shared), duplicated(united$rows[[i]]), NA))
    parts[[i]]$each_block(threads = threads, function(block) {
      seen <- inspect_block(block, call)
      check_count_values(seen, block, parts[[i]]$origin, fractional, call, parts[[i]]$holds)
      found <- engine(
        rs_gather_cells, block, rows[block$genes], types[block$cells], places[block$cells], shape,
        call = call
      )
      sums <<- sums + found$sums
      squares <<- squares + found$squares
      pieces[[length(pieces) + 1]] <<- found[c("rows", "places", "values")]
    })
  }
  entries <- function(name) unlist(lapply(pieces, `[[`, name))
  ends <- cumsum(lengths(drawn))
  counts <- Matrix::sparseMatrix(
    entries("rows"), entries("places"),
    x = entries("values"), dims = c(shape[1], max(ends)), index1 = FALSE
  )
  lapply(seq_along(drawn), function(type) {
    size <- max(sum(types == type - 1), 2)
    mean <- sums[, type] / size
    own <- ends[type] - length(drawn[[type]]) + seq_along(drawn[[type]])
    list(
      counts = counts[, own, drop = FALSE],
      mean = mean, sd = sqrt(pmax(squares[, type] - size * mean^2, 0) / (size - 1))
    )
  })
}

augur_least_genes <- 1000

# Augur's variable genes: the half whose mean over standard deviation is highest for their mean.
augur_genes <- function(mean, sd) {
  genes <- which(sd > 0)
  ratio <- mean[genes] / sd[genes]
  bounds <- stats::quantile(ratio, c(0.01, 0.99))
  inside <- ratio >= bounds[1] & ratio <= bounds[2]
  # A curve cannot be fitted to a handful of distinct means.
  if (length(unique(mean[genes[inside]])) < 10) {
    return(genes)
  }
  genes <- genes[inside]
  ratio <- ratio[inside]
  level <- mean[genes]
  if (!isTRUE(cox_p_value(ratio, level, log(level)) < cox_p_value(ratio, log(level), level))) {
    level <- log(level)
  }
  residuals <- stats::loess(ratio ~ level, statistics = "none")$residuals
  genes[residuals > stats::median(residuals)]
}

# Cox's test of the line through the origin on `x`, against its rival on `z`.
cox_p_value <- function(y, x, z) {
  residual <- function(y, x) y - x * sum(x * y) / sum(x^2)
  unexplained <- residual(y - residual(y, x), z)
  own <- mean(residual(y, x)^2)
  implied <- own + mean(unexplained^2)
  statistic <- length(y) / 2 * log(mean(residual(y, z)^2) / implied)
  2 * stats::pnorm(-abs(statistic) * implied / sqrt(own * sum(residual(unexplained, x)^2)))
}

#' The AUC with equal weight for each donor's class, and its 95% interval
#'
#' DeLong's placement values are taken within folds and averaged for each unit. The variance of
#' their sums by donor is tripled, because each donor both scores forests and trains the others.
#' Without signal that doubles the variance in large cohorts, and does more in small ones.
#' @noRd
donor_auc <- function(votes, tests, class, donor) {
  unit <- donor_units(donor, class)
  first <- !duplicated(unit)
  tested <- unit[unlist(tests)]
  weights <- lapply(tests, function(test) 1 / tabulate(unit[test])[unit[test]])
  sides <- lapply(if (nlevels(class) == 2) 2 else seq_len(nlevels(class)), function(k) {
    positive <- as.integer(class) == k
    placed <- unlist(Map(votes, tests, weights, f = function(votes, test, weight) {
      placements(votes[, k], positive[test], weight)
    }))
    known <- is.finite(placed)
    totals <- rowsum(cbind(replace(placed, !known, 0), known), tested)
    placed <- totals[, 1] / totals[, 2]
    side <- 1 + positive[first]
    means <- tapply(placed, side, mean, na.rm = TRUE)
    list(auc = mean(means), influence = (placed - as.vector(means)[side]) / tabulate(side)[side])
  })
  auc <- mean(vapply(sides, `[[`, 0, "auc"))
  influence <- rowMeans(vapply(sides, `[[`, numeric(max(unit)), "influence"))
  influence <- rowsum(influence, as.integer(donor[first]), na.rm = TRUE)
  n <- length(influence)
  freedom <- max(n - nlevels(class), 1)
  # By the rule of three, even unanimous donors leave room for 3 in `n` at chance: the last term.
  variance <- 3 * sum(influence^2) * n / freedom + (1.5 * (auc - 0.5) / n)^2
  pmin(pmax(auc + c(0, -1, 1) * stats::qt(0.975, freedom) * sqrt(variance), 0), 1)
}
