ACLOCAL_AMFLAGS = -I build-aux/m4

AM_CPPFLAGS = -include config.h -I$(top_srcdir)/src \
	$(RABBITMQ_CFLAGS) $(ZMQ_CFLAGS) $(JANSSON_CFLAGS) $(EVENT_CFLAGS) $(OPENSSL_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread $(WARNING_CFLAGS)
PROGRAM_LIBS = $(RABBITMQ_LIBS) $(ZMQ_LIBS) $(JANSSON_LIBS) $(EVENT_LIBS) $(OPENSSL_LIBS) -lm

bin_PROGRAMS = nixie
check_PROGRAMS =
noinst_PROGRAMS =
EXTRA_DIST =
CLEANFILES =

nixie_SOURCES = src/cli/main.c
nixie_LDADD = $(PROGRAM_LIBS)

include tests/tests.am
