/* Prints a descriptor as the C header lays it out, with the offset of each element from `origin`. */
#include <stdio.h>
#include <string.h>

static void walk(const CFI_cdesc_t *d, int dimensions, ptrdiff_t offset) {
  if (dimensions == 0) {
    printf(" %td", offset);
    return;
  }
  const CFI_dim_t *last = &d->dim[dimensions - 1];
  for (CFI_index_t i = 0; i < last->extent; i++) walk(d, dimensions - 1, offset + i * last->sm);
}

static void show(const void *descriptor, size_t origin, CFI_type_t type) {
  const CFI_cdesc_t *d = descriptor;
  if (d->version != CFI_VERSION || d->type != type || d->attribute != CFI_attribute_pointer)
    printf("version %d, type %d, attribute %d: ", d->version, d->type, d->attribute);
  printf("%zu", d->elem_len);
  for (int i = 0; i < d->rank; i++) printf(" (%td, %td)", d->dim[i].lower_bound, d->dim[i].extent);
  /* The addendum follows the last dimension. */
  if (d->extra) {
    size_t words[2];
    memcpy(words, &d->dim[d->rank], sizeof words);
    printf(" [%zu, %zu]", words[0], words[1]);
  }
  walk(d, d->rank, (size_t)d->base_addr - origin);
  printf("\n");
}
