/* Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research): 28 x 28 images as vectors of 784
 * pixel values from 0 to 255. The 60,000 training images are the base, the test images queries. */
#ifndef DATASETS_FASHION_MNIST_H
#define DATASETS_FASHION_MNIST_H

#include "datasets/ref768.h"

/* Looks in `folder`, then where Debian's dataset-fashion-mnist installs. Files that are still
 * gzipped need a build with zlib. */
vector_reader *fashion_mnist_open(dataset_part part, const char *folder, data_error *error);

#endif
