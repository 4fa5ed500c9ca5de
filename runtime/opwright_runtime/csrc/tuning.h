/* Every threshold that trades speed or memory. None of them changes a result. */
#ifndef OPWRIGHT_TUNING_H
#define OPWRIGHT_TUNING_H

/* Work is counted in bytes put through one vector instruction: about 400,000 to a microsecond. */
#define OW_WORK_PER_BYTE 4        /* moving a byte to or from the L2 cache */
#define OW_WORK_PER_THREAD 750000 /* the least that pays for one more thread */
#define OW_WORK_WITH_GIL 200000   /* a call with less keeps the GIL */

#define OW_SHORT_BYTES 4096   /* the buffers of a short contiguous call, which needs no iterator */
#define OW_STACK_BYTES 4096   /* block buffers that fit here are not allocated */
#define OW_BUFFER_BYTES 16384 /* all the buffers of one block, to stay in the L1 cache */
#define OW_BLOCK 4096         /* the most elements in a buffered block */
#define OW_RETRY_BLOCK 1024   /* the most elements that one OW_RETRY sends to the careful loop */
#define OW_LONG_ROW 512       /* blocks span rows that have fewer elements than this */
#define OW_SHORT_ROW 12       /* rows with fewer elements are copied column by column */
#define OW_TILE_COLUMNS 256   /* the width of a tile, when operands disagree on the fast axis */
#define OW_TILE_ROWS 32       /* and its height */

#define OW_STREAM_BYTES (48 << 20) /* an output this large is stored past the cache (x86-64) */

#define OW_SPARES 32                /* small freed results that are kept, one to a size */
#define OW_POOLED_BYTES (64 << 10)  /* a result this large goes to the pool when it is freed */
#define OW_HUGE_BYTES (4 << 20)     /* a result this large asks for huge pages, as in NumPy */
#define OW_POOL_BYTES (512 << 20)   /* the most idle memory that the pool holds */
#define OW_POOL_BUFFERS 16          /* and the most idle buffers */

#define OW_OVERLAP_WORK 100000 /* candidates tried before two arrays are taken to overlap */

#define OW_CACHED_PLANS 64 /* kinds of call that one Entry remembers */
#define OW_KEY_WORDS 256   /* a call that takes longer to describe goes to the Python function */

#endif
