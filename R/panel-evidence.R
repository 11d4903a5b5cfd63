# Each study's evidence on each feature. Every cell type of every study is a job of one flat list.

least_panel_count <- 5

#' Analyse every study apart
#' @param studies A list of factors, each of which puts the samples into studies, or NA for none.
#' @returns For each of them: `features` (`type`, `row`, `cell_type`, `gene`) that all studies
#'   measure; a features x studies matrix for each statistic; and a table of the `cell_types`.
#' @noRd
study_evidence <- function(profiles, cohort, studies, threads, call) {
  comparison <- describe_comparison(cohort$donor, cohort$class)
  profiles$maxima <- engine(rs_column_maxima, profiles$counts, threads = threads)
  plans <- lapply(studies, function(study) {
    lapply(seq_along(profiles$cell_types), study_units, profiles, comparison, study)
  })
  report_panel_types(plans[[1]], profiles, call)
  for (types in plans[-1]) suppressMessages(report_panel_types(types, profiles, call))
  units <- lapply(plans, function(types) do.call(c, lapply(types, `[[`, "units")))
  evidence <- units_evidence(profiles, do.call(c, units), threads, call)
  evidence <- split(evidence, rep(seq_along(plans), lengths(units)))
  Map(gather_evidence, plans, evidence, list(profiles))
}

# One cell type's `status` and, if it is used, its `genes` and the `units` of each study.
study_units <- function(type, profiles, comparison, study) {
  columns <- profiles$layout[, type] + 1L
  present <- which(columns > 0 & !is.na(study))
  measured <- measured_counts(profiles, columns[present])
  if (length(measured$genes) < 2) {
    return(list(status = "no shared genes"))
  }
  usable <- present[profiles$kind == "log" | measured$filled]
  designs <- lapply(split(usable, study[usable]), donor_design, comparison = comparison)
  faults <- unlist(lapply(designs, `[[`, "fault"))
  if (length(faults) > 0) {
    return(list(status = paste(faults[1], "in", names(faults)[1])))
  }
  units <- lapply(designs, function(design) {
    new_units(design, measured$genes, columns[design$samples])
  })
  list(status = "used", genes = measured$genes, units = units)
}

report_panel_types <- function(types, profiles, call) {
  status <- vapply(types, `[[`, "", "status")
  if (all(status == "no shared genes")) {
    abort_input(c(
      "The studies have no shared genes: fewer than two are measured in every sample.",
      i = "Name genes alike in all studies, and leave out studies or samples that lack most."
    ), call = call)
  }
  skipped <- paste0(profiles$cell_types, " (", status, ")")[status != "used"]
  if (all(status != "used")) {
    abort_input(c(
      "No cell type can be tested in every study: {few(skipped)}.",
      i = "Name cell types alike in all studies, lower {.arg min_cells}, or leave a study out."
    ), call = call)
  }
  unshared <- nrow(profiles$genes) - length(unique(unlist(lapply(types, `[[`, "genes"))))
  lines <- c(
    i = if (length(skipped) > 0) "Left out {length(skipped)} cell type{?s}: {few(skipped)}.",
    i = if (unshared > 0) "Left out {unshared} gene{?s} that not all samples measure."
  )
  if (length(lines) > 0) inform_user(lines)
}

units_evidence <- function(profiles, units, threads, call) {
  is_counts <- profiles$kind == "counts"
  if (is_counts) {
    fits <- wald_tests(profiles$counts, units, 0.1, threads, "Testing studies", call)
    tests <- lapply(fits, function(fit) fit$tests[[1]])
  } else {
    tests <- moderated_tests(profiles$counts, units, threads, call)
  }
  job <- function(own) {
    list(classes = zero_based(own$design$classes), least_count = if (is_counts) least_panel_count)
  }
  pooling <- if (is_counts) "rounded_sum" else "mean"
  moments <- run_on_units(
    rs_class_moments, profiles$counts, units, pooling, job, threads, NULL, call
  )
  lapply(set_names(seq_along(units), names(units)), function(i) {
    n <- tabulate(units[[i]]$design$classes)
    # Half of the smaller class is enough, so that a marker of a rare class stays.
    expressed <- moments[[i]]$expressing >= if (is_counts) max(2, min(n) / 2) else 1
    evidence <- c(effect_evidence(tests[[i]], moments[[i]], n), list(
      expressed = expressed, detected = if (is_counts) moments[[i]]$zeros == 0 else expressed
    ))
    structure(evidence, fallback = is_counts && fits[[i]]$positive_counts)
  })
}

# `n` has the size of each class.
effect_evidence <- function(tests, moments, n) {
  freedom <- sum(n) - 2
  within <- moments$squares / freedom
  means <- moments$means
  difference <- means[[2]] - means[[1]]
  g <- (1 - 3 / (4 * freedom - 1)) * difference / sqrt(pmax(within, 1e-8))
  direction <- sign(tests$log2_fold_change %|% 0)
  list(
    direction = direction, significant = (tests$p_adjusted %|% 1) < 0.05,
    z = -direction * stats::qnorm(pmax(tests$p_value %|% 1, 1e-300) / 2),
    g = g, g_variance = sum(1 / n) + g^2 / (2 * sum(n)),
    within = within, freedom = rep(freedom, length(g)),
    level = (means[[1]] + means[[2]]) / 2, spread = within + difference^2 / 4
  )
}

# `evidence` has each used type's studies, one type after another.
gather_evidence <- function(types, evidence, profiles) {
  type <- rep(seq_along(types), lengths(lapply(types, `[[`, "units")))
  statistics <- lapply(set_names(names(evidence[[1]])), function(name) {
    by_type <- split(lapply(evidence, `[[`, name), type)
    do.call(rbind, lapply(by_type, do.call, what = cbind))
  })
  rows <- lapply(types, `[[`, "genes")
  features <- tibble::tibble(type = rep(seq_along(types), lengths(rows)), row = unlist(rows))
  features$cell_type <- profiles$cell_types[features$type]
  features$gene <- profiles$genes$gene[features$row]
  features$name_order <- order(
    order(enc2utf8(features$gene), enc2utf8(features$cell_type), method = "radix")
  )
  fell_back <- seq_along(types) %in% type[vapply(evidence, attr, TRUE, "fallback")]
  c(statistics, list(features = features, cell_types = tibble::tibble(
    cell_type = profiles$cell_types, genes_shared = lengths(rows),
    fallback = ifelse(fell_back, "positive counts", NA), status = vapply(types, `[[`, "", "status")
  )))
}
