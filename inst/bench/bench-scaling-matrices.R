# The msgl functions and the forest on plain matrices.
source(file.path(bench_folder, "scaling.R"), local = TRUE)

on_matrix <- function(f, x, classes, groups, ...) f(x, classes, grouping = groups, ..., d = 20)
jobs <- alist(
  "msgl_lambda()" = on_matrix(msgl_lambda, x, classes, groups, lambda.min = 0.01),
  "msgl_fit()" = fit <- on_matrix(msgl_fit, x, classes, groups, lambda = 0.1),
  "msgl_fit(), sparse" = on_matrix(msgl_fit, sparse, classes, groups, lambda = 0.1),
  "msgl_fit(), predict and Err" = Err(fit, x),
  "msgl_fit(), print and accessors" = list(
    print(fit), tidy(fit), coef(fit, 20), features(fit), parameters(fit), features_stat(fit),
    parameters_stat(fit), models(fit), nmod(fit)
  ),
  "msgl_fit(), plot" = draw(autoplot(fit)),
  "msgl_cv()" = tuned <- on_matrix(msgl_cv, x, classes, groups, lambda = 0.1),
  "msgl_cv(), print, best_model" = best_model(print(tuned)),
  "msgl_subsampling()" = on_matrix(
    msgl_subsampling, x, classes, groups, lambda = 0.1, training = halves, test = rev(halves)
  ),
  "forest_fit()" = forest <- forest_fit(x, classes, trees = 200),
  "forest_fit(), predict" = predict(forest, x),
  "forest_fit(), print and tidy" = tidy(print(forest)),
  "forest_shap(), 200 rows" = forest_shap(forest, some)
)

inputs <- function(rows = 200, columns = 2000) {
  substitute({
    list2env(grouped_design(rows, columns, 20, 3), environment())
    sparse <- Matrix::Matrix(x * (x > 1.5), sparse = TRUE)
    halves <- split(seq_len(rows), seq_len(rows) > rows / 2)
    some <- x[rep_len(seq_len(rows), 200), ]
  })
}
scale_up("rows", c(30, 300, 3000), inputs(rows = n), jobs)
scale_up("columns", c(40, 3000, 30000), inputs(columns = n), jobs)
