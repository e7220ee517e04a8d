/* Each model has its own prefix, so any number of them link together. */
#include <stdio.h>

#include "iris.h"
#include "wine.h"

int main(void) {
    const float flower[IRIS_NUM_FEATURES] = {5.1f, 3.5f, 1.4f, 0.2f};
    const float bottle[WINE_NUM_FEATURES] = {14.23f, 1.71f, 2.43f, 15.6f, 127.0f, 2.8f,   3.06f,
                                             0.28f,  2.29f, 5.64f, 1.04f, 3.92f,  1065.0f};
    printf("%s and %s\n", iris_label(iris_predict(flower)), wine_label(wine_predict(bottle)));
    return 0;
}
