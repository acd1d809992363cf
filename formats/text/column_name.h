/* What the name of a column, or of a JSON key, says about its contents. */
#ifndef FORMATS_TEXT_COLUMN_NAME_H
#define FORMATS_TEXT_COLUMN_NAME_H

#include "formats/text/span.h"

/* Whether a column or key of this name holds ids: 2 for "id", 1 for the likes of "doc_id". */
int name_means_id(span name);
bool name_means_vector(span name);

#endif
