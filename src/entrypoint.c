// R looks for this symbol; calling into Rust from it keeps the static library linked.

void R_init_cellverdict_extendr(void *dll);
void register_extendr_panic_hook(void);

void R_init_cellverdict(void *dll) {
    register_extendr_panic_hook();
    R_init_cellverdict_extendr(dll);
}
