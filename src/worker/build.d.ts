// What JavaScript uses of build/index.js, which scripts/lib/bundle-worker.js writes.

export default class Built {
  egress(request: Request, env: object, rules: string): Promise<Response>;
}

export class ContainerObject {
  constructor(state: DurableObjectState, env: object);
  fetch(request: Request): Promise<Response>;
  alarm(): Promise<void>;
}

export class AppObject extends ContainerObject {}
export class KeptObject extends ContainerObject {}
export class RunObject extends ContainerObject {}
export class SlotsObject extends ContainerObject {}
