package twinrun.calls;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

final class Place {
  private static final Map<String, Place> BY_JSON = new HashMap<>();
  private static volatile Place[] byNumber = new Place[256];

  final String json;
  final int number, limit;
  final boolean isOwn;
  /** Where it last reached its limit. */
  Scope spentIn;

  private Place(String json, String kind) {
    this.json = json;
    number = BY_JSON.size();
    limit = kind.startsWith("call") ? Room.BATCH : 10;
    isOwn = kind.equals("own");
  }

  static Place numbered(int number) {
    return byNumber[number];
  }

  static synchronized Place of(
      String kind, Source source, int line, int lastLine, String name, String inPackage, String callee, boolean hasReceiver) {
    String json = "{\"kind\":\"" + kind + "\",\"file\":" + Json.quote(source.path) + ",\"line\":" + line
        + ",\"mark\":" + source.mark(line, lastLine) + ",\"name\":" + Json.quote(name) + ",\"package\":" + Json.quote(inPackage)
        + ",\"callee\":" + Json.quote(callee) + ",\"has_receiver\":" + hasReceiver + "}";
    Place place = BY_JSON.get(json);
    if (place == null) {
      BY_JSON.put(json, place = new Place(json, kind));
      Place[] all = place.number < byNumber.length ? byNumber : Arrays.copyOf(byNumber, 2 * place.number);
      all[place.number] = place;
      byNumber = all;
      if (kind.equals("call")) Output.write(null, "site", json);
    }
    return place;
  }
}
