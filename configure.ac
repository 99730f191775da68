AC_INIT([nixie], [0.1.0])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([build-aux/m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

dnl NIXIE_NEED(VARIABLE, MODULE, DEBIAN-PACKAGE): one run names every library that is missing.
AC_DEFUN([NIXIE_NEED], [PKG_CHECK_MODULES([$1], [$2], [], [missing="$missing
  $2 (Debian: $3)"])])

missing=
NIXIE_NEED([RABBITMQ], [librabbitmq >= 0.11], [librabbitmq-dev])
NIXIE_NEED([ZMQ], [libzmq >= 4.3], [libzmq3-dev])
NIXIE_NEED([JANSSON], [jansson >= 2.14], [libjansson-dev])
NIXIE_NEED([EVENT], [libevent >= 2.1], [libevent-dev])
NIXIE_NEED([OPENSSL], [openssl >= 1.1.1], [libssl-dev])

AC_ARG_ENABLE([tests], [AS_HELP_STRING([--disable-tests], [build without Criterion; make check then fails])])
AS_IF([test "$enable_tests" != no],
  [NIXIE_NEED([CRITERION], [criterion >= 2.4], [libcriterion-dev; or pass --disable-tests])])
AM_CONDITIONAL([HAVE_CRITERION], [test "$enable_tests" != no])

AS_IF([test -n "$missing"], [AC_MSG_ERROR([these libraries are missing:$missing])])

dnl rabbitmq-c 0.12 moved its headers.
saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $RABBITMQ_CFLAGS"
AC_CHECK_HEADERS([rabbitmq-c/amqp.h])
CPPFLAGS=$saved_CPPFLAGS

WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wundef -Wvla"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
