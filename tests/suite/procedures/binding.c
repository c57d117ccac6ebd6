/* BIND(C) procedures written in C. The test puts one compiler's ISO_Fortran_binding.h before this. */
#include <complex.h>
#include <stdlib.h>

/* A bit for each thing that is wrong with the descriptors of a(2:1:-1, :), a word and a pointer. */
int inspect(CFI_cdesc_t *a, CFI_cdesc_t *word, CFI_cdesc_t *p, CFI_cdesc_t *made) {
  int holds[] = {
      a->version == CFI_VERSION && a->rank == 2 && a->attribute == CFI_attribute_other,
      a->type == CFI_type_double && a->elem_len == sizeof(double),
      a->dim[0].lower_bound == 0 && a->dim[0].extent == 2 && a->dim[0].sm == -8,
      a->dim[1].lower_bound == 0 && a->dim[1].extent == 3 && a->dim[1].sm == 16,
      *(double *)a->base_addr == 2,
      word->rank == 0 && word->type == CFI_type_char && word->elem_len == 4,
      p->attribute == CFI_attribute_pointer && p->dim[0].lower_bound == -4,
      made->attribute == CFI_attribute_allocatable && made->type == CFI_type_double_Complex,
      made->base_addr == NULL,
  };
  made->base_addr = malloc(3 * made->elem_len);
  made->dim[0] = (CFI_dim_t){.lower_bound = 5, .extent = 3, .sm = made->elem_len};
  int wrong = 0;
  for (unsigned i = 0; i < sizeof holds / sizeof *holds; i++) wrong |= !holds[i] << i;
  return wrong;
}

/* C does not split the last complex number, as Flang would. */
double c_spilled(double complex a, double complex b, double complex c, double x, double complex d,
                 double y) {
  return creal(a) + creal(b) + creal(c) + 10 * x + 100 * cimag(d) + 1000 * y;
}

/* Calls back with a descriptor made here: every other element, backwards. */
double call_back(double (*pick)(CFI_cdesc_t *)) {
  double numbers[] = {1, 2, 3, 4, 5};
  CFI_CDESC_T(1) a = {.base_addr = numbers + 4, .elem_len = 8, .version = CFI_VERSION, .rank = 1};
  a.attribute = CFI_attribute_other;
  a.type = CFI_type_double;
  a.dim[0] = (CFI_dim_t){.lower_bound = 0, .extent = 3, .sm = -16};
  return pick((CFI_cdesc_t *)&a);
}
