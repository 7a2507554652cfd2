/* score_words MODEL WORD...: runs the SavedModel in word_scores through TensorFlow's C API.
   It works alike with the official libtensorflow and with one from `resolver build`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

static TF_Status* status;

static void check(void) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(1);
}

static TF_Output output_of(TF_Graph* graph, const char* node) {
  TF_Output output = {TF_GraphOperationByName(graph, node), 0};
  if (!output.oper) TF_SetStatus(status, TF_NOT_FOUND, "this is not the model of word scores");
  check();
  return output;
}

int main(int count, char** arguments) {
  if (count < 3) return fprintf(stderr, "usage: %s MODEL WORD...\n", arguments[0]), 2;
  char** words = arguments + 2;
  const int64_t word_count = count - 2;

  status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  TF_SessionOptions* options = TF_NewSessionOptions();
  const char* tag = "serve";
  TF_Session* session =
      TF_LoadSessionFromSavedModel(options, NULL, arguments[1], &tag, 1, graph, NULL, status);
  check();

  TF_Tensor* given = TF_AllocateTensor(TF_STRING, &word_count, 1, word_count * sizeof(TF_TString));
  TF_TString* strings = TF_TensorData(given);
  for (int i = 0; i < word_count; ++i) {
    TF_StringInit(&strings[i]);
    TF_StringAssignView(&strings[i], words[i], strlen(words[i]));
  }

  /* `resolver ops` shows the tensors of each signature. */
  TF_Output input = output_of(graph, "serving_default_words");
  TF_Output output = output_of(graph, "StatefulPartitionedCall");
  TF_Tensor* scores;
  TF_SessionRun(session, NULL, &input, &given, 1, &output, &scores, 1, NULL, 0, NULL, status);
  check();
  for (int i = 0; i < word_count; ++i)
    printf("%s %g\n", words[i], ((float*)TF_TensorData(scores))[i]);

  TF_DeleteTensor(scores);
  TF_DeleteTensor(given);
  TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return 0;
}
