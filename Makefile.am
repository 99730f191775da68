ACLOCAL_AMFLAGS = -I build-aux/m4

AM_CPPFLAGS = -include config.h -I$(top_srcdir)/src \
	$(RABBITMQ_CFLAGS) $(ZMQ_CFLAGS) $(JANSSON_CFLAGS) $(EVENT_CFLAGS) $(OPENSSL_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread $(WARNING_CFLAGS)
PROGRAM_LIBS = $(RABBITMQ_LIBS) $(ZMQ_LIBS) $(JANSSON_LIBS) $(EVENT_LIBS) $(OPENSSL_LIBS) -lm

bin_PROGRAMS = nixie
check_PROGRAMS =
noinst_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES = libcommon.la libbridge.la
dist_man_MANS =
dist_doc_DATA = README NEWS docs/access.md docs/design.md docs/formats.md docs/guarantees.md docs/protocol.md
EXTRA_DIST =
CLEANFILES =

# What knows nothing of the broker.
libcommon_la_SOURCES = \
	src/base/buffer.c src/base/buffer.h \
	src/base/bytes.c src/base/bytes.h \
	src/base/clock.c src/base/clock.h \
	src/base/error.c src/base/error.h \
	src/base/file.c src/base/file.h \
	src/base/list.c src/base/list.h \
	src/base/local_socket.c src/base/local_socket.h \
	src/base/log.c src/base/log.h \
	src/base/loop.c src/base/loop.h \
	src/base/mailbox.c src/base/mailbox.h \
	src/base/map.c src/base/map.h \
	src/base/memory.c src/base/memory.h \
	src/base/nearest.c src/base/nearest.h \
	src/base/number.h \
	src/base/quantity.c src/base/quantity.h \
	src/base/random.c src/base/random.h \
	src/base/text.c src/base/text.h \
	src/base/texts.h \
	src/base/thread.c src/base/thread.h \
	src/base/timers.c src/base/timers.h \
	src/base/utf8.c src/base/utf8.h \
	src/wire/curve.c src/wire/curve.h \
	src/wire/lines.c src/wire/lines.h \
	src/wire/lines_writer.c src/wire/lines_writer.h \
	src/wire/majordomo.c src/wire/majordomo.h \
	src/wire/protocol.c src/wire/protocol.h \
	src/wire/relabel.c src/wire/relabel.h \
	src/wire/reply.c src/wire/reply.h \
	src/wire/runtime.c src/wire/runtime.h

libbridge_la_LIBADD = libcommon.la $(PROGRAM_LIBS)
libbridge_la_SOURCES = \
	src/amqp/access.h \
	src/amqp/envelope.c src/amqp/envelope.h \
	src/amqp/errand.c src/amqp/errand.h \
	src/amqp/field.c src/amqp/field.h \
	src/amqp/intake.c src/amqp/intake.h \
	src/amqp/letter.c src/amqp/letter.h \
	src/amqp/letter_fingerprint.c \
	src/amqp/letter_note.c \
	src/amqp/letter_seal.c \
	src/amqp/link.c src/amqp/link.h \
	src/amqp/link_dial.c \
	src/amqp/message.c src/amqp/message.h \
	src/amqp/outbox.c src/amqp/outbox.h \
	src/amqp/property.c src/amqp/property.h \
	src/amqp/publisher.c src/amqp/publisher.h \
	src/amqp/rabbitmq.h \
	src/amqp/table.c src/amqp/table.h \
	src/amqp/tap.c src/amqp/tap.h \
	src/amqp/tls.c src/amqp/tls.h \
	src/amqp/topology.c src/amqp/topology.h \
	src/amqp/url.c src/amqp/url.h \
	src/core/acks.c src/core/acks.h \
	src/core/attempt.c src/core/attempt.h \
	src/core/bridge.c src/core/bridge.h \
	src/core/counting.c src/core/counting.h \
	src/core/dispatch.c src/core/dispatch.h \
	src/core/job.c src/core/job.h \
	src/core/lane.c src/core/lane.h \
	src/core/lost.c src/core/lost.h \
	src/core/model.c src/core/model.h \
	src/core/outage.c src/core/outage.h \
	src/core/policy.h \
	src/core/pool.c src/core/pool.h \
	src/core/record.c src/core/record.h \
	src/core/relief.c src/core/relief.h \
	src/core/solo.c src/core/solo.h \
	src/core/view.c src/core/view.h \
	src/core/window.c src/core/window.h \
	src/daemon/crew.c src/daemon/crew.h \
	src/daemon/daemon.c src/daemon/daemon.h \
	src/daemon/feed.c src/daemon/feed.h \
	src/daemon/report.c src/daemon/report.h \
	src/daemon/setting.c src/daemon/setting.h \
	src/daemon/setting_table.c \
	src/daemon/settings.c src/daemon/settings.h \
	src/daemon/settings_file.c src/daemon/settings_file.h \
	src/daemon/supervisor.c src/daemon/supervisor.h \
	src/daemon/wiring.c src/daemon/wiring.h \
	src/zmq/doorman.c src/zmq/doorman.h \
	src/zmq/endpoint.c src/zmq/endpoint.h \
	src/zmq/gateway.c src/zmq/gateway.h \
	src/zmq/inlet.c src/zmq/inlet.h \
	src/zmq/port.c src/zmq/port.h \
	src/zmq/port_bind.c

nixie_LDADD = libbridge.la
nixie_SOURCES = \
	src/cli/arguments.c src/cli/arguments.h \
	src/cli/command.c src/cli/command.h \
	src/cli/help.c src/cli/help.h \
	src/cli/keygen.c \
	src/cli/main.c \
	src/cli/run.c \
	src/cli/topology.c

include tests/tests.am
include src/worker/worker.am
include src/dead/dead.am
include tests/faults.am
include tests/proof.am
include src/daemon/operate.am
include src/http/console.am
include src/zmq/dialects.am
include plugin/plugin.am
include tests/bench/bench.am
