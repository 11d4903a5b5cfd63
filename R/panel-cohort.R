# What a panel is validated on: each of several studies, or folds of the donors of one cohort.

panel_test_fold_count <- 5

# Like `describe_studies()`.
describe_one_study <- function(data, outcome, reference, positive, call) {
  classes <- sample_classes(data, outcome, reference, positive, call)
  check_two_classes(class_outcome(outcome, classes, TRUE), "A panel", call)
  cohort <- list(
    study = factor(ifelse(is.na(classes), NA, "the cohort")), class = classes,
    donor = independent_units(data, classes, call)
  )
  known <- !is.na(classes)
  check_enough_donors(cohort$donor[known], classes[known], least_class_donors + 1, call)
  cohort
}

# A factor, which is NA where the class is.
panel_test_folds <- function(cohort) {
  known <- !is.na(cohort$class)
  fold <- make_folds(cohort$donor[known], cohort$class[known], panel_test_fold_count)
  factor(replace(rep(NA, length(known)), known, paste("fold", fold)))
}

# The evidence for the final panel, and then for one without each test set. Studies are tested
# apart, so their evidence stands. That of one cohort would have seen the held-out donors.
panel_evidence <- function(profiles, cohort, held_out, threads, call) {
  left_out <- c(list(integer()), if (nlevels(cohort$study) == 1) unname(held_out))
  studies <- lapply(left_out, function(rows) replace(cohort$study, rows, NA))
  rep_len(study_evidence(profiles, cohort, studies, threads, call), 1 + length(held_out))
}

is_from_one_cohort <- function(panel) is.null(panel$settings[["study"]])

# What was held out, as `one` and as `several`.
test_set_words <- function(panel) {
  if (is_from_one_cohort(panel)) {
    list(one = "fold", several = "folds of donors")
  } else {
    list(one = "study", several = "studies")
  }
}
