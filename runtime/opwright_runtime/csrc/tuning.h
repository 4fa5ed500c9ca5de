/* Every threshold that trades speed or memory. None changes an elementwise result. */
#ifndef OPWRIGHT_TUNING_H
#define OPWRIGHT_TUNING_H

/* Work is counted in bytes put through one vector instruction: about 400,000 to a microsecond. */
#define OW_WORK_PER_BYTE 4        /* moving a byte to or from the L2 cache */
#define OW_WORK_PER_THREAD 1100000 /* the least that pays for one more thread */
#define OW_WORK_TO_WAKE 12000000  /* the least that pays for waking one */
#define OW_WORK_WITH_GIL 200000   /* a call with less keeps the GIL */

#define OW_MAX_THREADS 256
#define OW_SPIN_NANOSECONDS 200000 /* how long an idle worker stays awake */
#define OW_YIELD_NANOSECONDS 20000 /* a thread that has spun this long lets others have its core */

#define OW_SHORT_BYTES 4096   /* the buffers of a short contiguous call, which needs no iterator */
#define OW_COSTLY_ELEMENT 400 /* work at which padding a short call beats running the loop twice */
#define OW_STACK_BYTES 4096   /* block buffers that fit here are not allocated */
#define OW_BUFFER_BYTES 16384 /* all the buffers of one block, to stay in the L1 cache */
#define OW_BLOCK 4096         /* the most elements in a buffered block */
#define OW_RETRY_BLOCK 4096   /* the most elements that one OW_RETRY sends to the careful loop */
#define OW_LONG_ROW 512       /* blocks span rows that have fewer elements than this */
#define OW_SHORT_ROW 12       /* rows with fewer elements are copied column by column */
#define OW_TILE_COLUMNS 256   /* the width of a tile, when operands disagree on the fast axis */
#define OW_TILE_ROWS 32       /* and its height */

/* Reductions, scans and row programs. These do decide the order of a sum, and so its last bits. */
#define OW_TILE_BYTES 16384        /* one operand's share of a tile */
#define OW_SHORT_LINE 16           /* shorter lines are transposed, if that makes them longer */
#define OW_LONG_LINE 256           /* a loop is called on each line this long, else on a tile */
#define OW_COSTLY_STEP 20          /* a line loop of this many vector instructions gives way... */
#define OW_COSTLY_LINE 64          /* ...to the plain one, which goes abreast, on shorter lines */
#define OW_SMALL_ELEMENTS 256      /* a call on no more skips the grid */
#define OW_WHOLE_ROW 16384         /* a row this long is one tile, in cache for all passes */
#define OW_WHOLE_COLUMN 128        /* the same for rows that lie across memory */
#define OW_PREFETCH_ELEMENTS 4000000 /* fewer are likely to be in the last cache already */
#define OW_SUM_GROUPS 32           /* the most partial sums of a weight's gradient */
#define OW_SCAN_TILE 2048          /* elements */
#define OW_SCAN_LINES 32           /* the most that a scan across lines adds in turn */
#define OW_COSTLY_SCAN 80          /* a scan that costs this much goes across lines if it can */
#define OW_SCAN_SEGMENT 32         /* tiles */
#define OW_ROW_STACK_BYTES 12288   /* working memory that fits here is not allocated */

#define OW_SPARES 32                /* small freed results that are kept, one to a size */
#define OW_POOLED_BYTES (64 << 10)  /* a result this large goes to the pool when it is freed */
#define OW_HUGE_BYTES (4 << 20)     /* a result this large asks for huge pages, as in NumPy */
#define OW_POOL_BYTES (512 << 20)   /* the most idle memory that the pool holds */
#define OW_POOL_BUFFERS 16          /* and the most idle buffers */

#define OW_OVERLAP_WORK 100000 /* candidates tried before two arrays are taken to overlap */

#define OW_CACHED_PLANS 64 /* kinds of call that one Entry remembers */
#define OW_KEY_WORDS 256   /* a call that takes longer to describe goes to the Python function */

#endif
