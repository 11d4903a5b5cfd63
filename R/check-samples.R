#' Check the samples before an analysis
#'
#' Names the samples that deserve a second look, and the columns that go with the outcome. Nothing
#' is removed. Settle each finding from the study's records: to drop or relabel samples only because
#' a model disagrees with them makes every later assessment too hopeful.
#'
#' # Findings
#' * `"outlier"`: its distance to its third nearest profile (the second, among fewer than 12) is 5
#'   robust standard deviations above the usual one in a third of its cell types, or 8 in any. That
#'   is on a log scale and allows for depth, and means at least 1.5 times as far.
#' * `"sex"`: XIST and the Y genes contradict a column named like sex or gender, or both are
#'   expressed, as in a mixture. Human and mouse genes are known by symbol or Ensembl id. Codes such
#'   as 0 and 1 are read as most samples' expression implies. Tumours may have lost Y.
#' * `"duplicate"`: it equals another sample, or shares with it what no others explain, as a thinned
#'   or resequenced library does. Their partial correlation is at least 0.6; or, between donors, at
#'   least 0.4 and 3.5 times their fourth highest. Both samples are named.
#' * `"label"`: its held-out score from [fit_classifier()] is 10 times as likely in another class as
#'   in its own. About 2 or 3 in 100 other labels are named, and wrong ones are found only as far as
#'   the classes can be told apart. A number is doubted if it is 3.5 robust standard deviations from
#'   its prediction. No label is doubted unless the fit shows a signal, and no survival time is.
#' * `"few_cells"`: it has under `min_cells` cells, and a fifth of the median, of a type that 90% of
#'   the samples have enough of; or enough of no type; or under a tenth of the median total count.
#'
#' Outliers and near copies are sought in cell types with at least 6 profiles. The printout says
#' which checks could not be made, and why.
#'
#' @param pb A [pseudobulk()] of counts or log values, with up to 5,000 samples.
#' @param outcome As for [fit_classifier()]. Without it, labels and confounders are not checked.
#' @param min_cells Profiles of fewer cells are not compared or drawn.
#' @inheritParams fit_classifier
#' @returns A list of class `cellverdict_sample_checks`:
#' * `findings`, which `tidy()` returns: a row for each `sample` and `finding`, with its `detail`.
#' * `confounders`: each `column` that goes with the outcome; see [confounders].
#' * `unchecked`: the reason for each check that could not be made in full.
#' * `components`: the first two principal components of each `cell_type`, which `autoplot()` draws.
#'   Shallow profiles are shrunk by the noise that is usual at their depth.
#' @examples
#' pb <- pseudobulk(simulate_cohort(n_donors = 24, n_genes = 200, seed = 1), "sample", "cell_type")
#' pb$samples$condition[c(1, 24)] <- pb$samples$condition[c(24, 1)]
#' checks <- check_samples(pb, "condition")
#' checks
#' autoplot(checks)
#' @export
check_samples <- function(pb, outcome = NULL, ..., min_cells = 10, reference = NULL,
                          threads = default_threads()) {
  check_no_dots(...)
  pb <- check_class(pb, "pseudobulk", "pseudobulk")
  check_count(min_cells, min = 0)
  check_threads(threads)
  n <- nrow(pb$samples)
  if (n > 5000) {
    abort_input(c(
      "{.arg pb} may have 5,000 samples, not {big_number(n)}, as every pair is compared.",
      i = "Check it in parts, made with {.fn subset}."
    ))
  }
  labels <- check_against_outcome(pb, outcome, min_cells, reference, threads, current_env())
  types <- unique(pb$profiles$cell_type)
  types <- types[order_labels(types)]
  profiles <- arrange_profiles(pb, min_cells, types)
  depth <- matrix(NA_real_, n, length(types))
  if (!is_logged(pb)) depth[] <- c(0, library_sizes(pb))[arrange_profiles(pb, 0, types)$layout + 2]
  compared <- compare_profiles(pb, profiles, depth, threads)
  # Fewer profiles do not show what is usual.
  enough <- Filter(function(type) length(type$rows) >= 6, compared)
  found <- list(
    if (length(enough) == 0) {
      not_checked(c("outlier", "duplicate"), "no cell type has 6 profiles of 10 expressed genes")
    },
    find_outliers(enough, n), find_wrong_sex(pb), find_copies(pb, enough), labels$findings,
    find_thin(profiles, depth, min_cells)
  )
  findings <- bind_tables(found)
  findings <- tibble::tibble(sample = pb$samples$sample[findings$row], findings[-1])
  new_result(class = "cellverdict_sample_checks", list(
    findings = findings,
    confounders = labels$confounders,
    unchecked = unlist(lapply(found, attr, "unchecked")),
    components = profile_components(compared, pb$samples$sample),
    outcome = labels$outcome,
    samples = tibble::tibble(sample = pb$samples$sample, labels$truth),
    totals = sample_totals(pb)
  ))
}

# `rows` are among the samples.
new_findings <- function(rows, finding, detail) {
  tibble::tibble(row = as.integer(rows), finding = finding, detail = as.character(detail))
}

not_checked <- function(findings, reason) {
  reasons <- set_names(rep(reason, length(findings)), findings)
  structure(new_findings(NULL, character(), NULL), unchecked = reasons)
}

check_against_outcome <- function(pb, outcome, min_cells, reference, threads, call) {
  if (is.null(outcome)) {
    none <- tibble::tibble(column = character(), auc_alone = double(), p_adjusted = double())
    return(list(findings = not_checked("label", "no outcome was given"), confounders = none))
  }
  read <- read_outcome(pb, outcome, reference, NULL, "balanced", call)
  # The other checks matter most where the cohort is too small or too damaged for a model.
  fit <- tryCatch(cellverdict_error = identity, suppressMessages(fit_classifier(
    pb, outcome,
    features = feature_spec(min_cells = max(min_cells, 1)), reference = reference, threads = threads
  )))
  labelled <- if (is_condition(fit)) {
    tibble::tibble(pb$samples[c("sample", "donor")], read$truth)[!is.na(read$truth[[1]]), ]
  } else {
    fit$samples
  }
  c(read, list(
    findings = find_wrong_labels(fit, pb),
    confounders = find_confounders(labelled, read$outcome, pb$samples)
  ))
}

profile_components <- function(compared, samples) {
  bind_tables(Map(compared, names(compared), f = function(type, name) {
    # Otherwise each component would be the noise of one shallow profile.
    noise <- exp(pmax(depth_trend(log(pmax(diag(type$products), 1e-8)) / 2, type$depth), 0))
    products <- type$products / c(tcrossprod(noise))
    axes <- engine(rs_principal_axes, products, 2L, FALSE, NULL)
    variances <- pmax(colSums(axes * products %*% axes), 0)
    shares <- variances / max(sum(diag(products)), 1e-12)
    tibble::tibble(
      sample = samples[type$rows], cell_type = name,
      pc_1 = axes[, 1] * sqrt(variances[1]), pc_2 = axes[, 2] * sqrt(variances[2]),
      share_1 = shares[1], share_2 = shares[2]
    )
  }))
}
