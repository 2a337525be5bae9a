/* Feeds the library from any GStreamer source, and prints each turn.
 *
 *     cc gstreamer.c -o gstreamer $(pkg-config --cflags --libs ubmfast gstreamer-app-1.0)
 *     ./gstreamer "filesrc location=news.wav ! decodebin"
 */
#include <gst/app/gstappsink.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <ubmfast.h>

static void check(ubmfast_status status) {
    if (status != UBMFAST_OK) {
        fprintf(stderr, "%s\n", ubmfast_status_text(status));
        exit(1);
    }
}

static void print_turns(ubmfast_stream *stream) {
    ubmfast_event event;
    while (ubmfast_stream_next_event(stream, &event))
        if (event.kind == UBMFAST_TURN) g_print("%.3f %.3f SPEAKER_%02" PRId64 "\n", event.start, event.end, event.speaker);
}

static GstFlowReturn on_sample(GstAppSink *sink, gpointer stream) {
    GstSample *sample = gst_app_sink_pull_sample(sink);
    GstMapInfo map;
    if (sample && gst_buffer_map(gst_sample_get_buffer(sample), &map, GST_MAP_READ)) {
        for (size_t done = 0, taken, count = map.size / sizeof(int16_t); done < count; done += taken) {
            check(ubmfast_stream_push_int16(stream, (const int16_t *)map.data + done, count - done, &taken));
            print_turns(stream);
        }
        gst_buffer_unmap(gst_sample_get_buffer(sample), &map);
    }
    if (sample) gst_sample_unref(sample);
    return GST_FLOW_OK;
}

int main(int argc, char **argv) {
    gst_init(&argc, &argv);
    if (argc != 2) {
        fprintf(stderr, "usage: %s 'SOURCE ! DECODER'\n", argv[0]);
        return 2;
    }
    ubmfast_model *model;
    ubmfast_stream *stream;
    check(ubmfast_model_builtin("broadcast", NULL, &model));
    check(ubmfast_stream_create(model, NULL, NULL, &stream)); /* the defaults are 16 kHz and one channel */

    /* audiorate fills any gap with silence, so that times stay those of the source. */
    GError *error = NULL;
    GstElement *pipeline = gst_parse_launch(
        g_strdup_printf("%s ! audioconvert dithering=none ! audioresample ! audiorate tolerance=40000000 ! "
                        "audio/x-raw,format=S16LE,rate=16000,channels=1 ! appsink name=sink sync=false", argv[1]),
        &error);
    if (!error) {
        GstAppSinkCallbacks callbacks = {.new_sample = on_sample};
        gst_app_sink_set_callbacks(GST_APP_SINK(gst_bin_get_by_name(GST_BIN(pipeline), "sink")), &callbacks, stream, NULL);
        gst_element_set_state(pipeline, GST_STATE_PLAYING);
        GstMessage *last = gst_bus_timed_pop_filtered(gst_element_get_bus(pipeline), GST_CLOCK_TIME_NONE,
                                                      GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
        if (GST_MESSAGE_TYPE(last) == GST_MESSAGE_ERROR) gst_message_parse_error(last, &error, NULL);
        gst_element_set_state(pipeline, GST_STATE_NULL);
    }
    check(ubmfast_stream_finish(stream));
    print_turns(stream);
    ubmfast_stream_free(stream);
    ubmfast_model_free(model);
    if (error) fprintf(stderr, "%s\n", error->message);
    return error != NULL;
}
